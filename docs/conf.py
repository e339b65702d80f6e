"""Sphinx's settings for the manual."""

import dataclasses

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

import radc

project = "radc"
release = radc.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

default_role = "py:obj"
autodoc_default_options = {"members": True}
autodoc_typehints = "none"  # the docstrings give types and shapes
numpydoc_show_class_members = False
numpydoc_attributes_as_param_list = True

html_theme = "pydata_sphinx_theme"
html_title = f"radc {release}"
html_math_renderer = "mathml"
html_static_path = ["_static"]
html_css_files = ["math.css"]
html_show_copyright = False
html_show_sourcelink = False
html_sidebars = {"*": [], "generated/*": ["sidebar-nav-bs"]}


def hide_constructor(app, what, name, member, options, signature, returns):
    """Users receive results, and never build them."""
    return ("", None) if dataclasses.is_dataclass(member) else None


def write_mathml(writer, node):
    """Browsers draw MathML themselves, so formulas need no script from the network."""
    writer.body.append(tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block)).strip())
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("autodoc-process-signature", hide_constructor)
