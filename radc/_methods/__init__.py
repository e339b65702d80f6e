"""Methods for confidence bounds on true means. Each method is a module of functions.

Those in `whole_class` are valid for every pattern of a class, and those in `fixed_list` only for a list that was fixed
in advance. The other modules are shared by both kinds, and `registry` maps names to methods.
"""
