"""Text formatting for results: numbers, labels, statements and tables."""

import collections
import decimal
import functools
import math
import operator
import re
import textwrap
from collections.abc import Hashable, Iterable, Sequence

from radc._results.base import GuaranteedResult
from radc._typing import Array

ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
MAX_COMPARED_LABELS = 2000  # A shortened label must also differ from this many labels that are not printed.
WORD = re.compile(r"([^\W_]+(?:[.=][^\W_]+)*)")  # A setting such as "rate=0.1" is one word.


def format_label(label: Hashable) -> str:
    """Return `label` on one line, with its control characters escaped."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in str(label))


def format_short_labels(labels: Sequence[Hashable], rows: Iterable[int], width: int) -> list[str]:
    """Return the labels of `rows` in at most `width` characters. Words that other labels share are removed first."""
    rows = list(rows)
    texts = [format_label(labels[row]) for row in rows]
    if all(len(text) <= width for text in texts):
        return texts
    label_masks: dict[str, int] = collections.defaultdict(int)  # Bit k is set if the k-th compared label has the word.
    for index, row in enumerate({*rows, *range(min(len(labels), MAX_COMPARED_LABELS))}):
        for word in WORD.findall(format_label(labels[row])):
            label_masks[word] |= 1 << index
    shortened = [_remove_shared_words(text, label_masks, width) for text in texts]
    truncated = [_truncate_middle(text, width) for text in shortened]
    if len(set(truncated)) == len(set(texts)):
        return truncated
    return [
        f"{_truncate_middle(text, width - len(f' [{row}]'))} [{row}]" for text, row in zip(shortened, rows, strict=True)
    ]


def _remove_shared_words(text: str, label_masks: dict[str, int], width: int) -> str:
    """Remove the most common words of `text` until it fits `width`, except those that make it unique."""

    def find_matching_labels(words: Iterable[str]) -> int:
        return functools.reduce(operator.and_, (label_masks[word] for word in words), -1)

    if len(text) <= width:
        return text
    kept = dict.fromkeys(WORD.findall(text))
    indistinguishable = find_matching_labels(kept)
    shortened = text
    for word in sorted(kept, key=lambda word: (-label_masks[word].bit_count(), -len(word))):
        if len(shortened) <= width or label_masks[word].bit_count() == 1:
            break
        if find_matching_labels(other for other in kept if other != word) == indistinguishable:
            del kept[word]
            marked = WORD.sub(lambda match: match[0] if match[0] in kept else ELLIPSIS, text)
            shortened = re.sub(rf"[\W_]*{ELLIPSIS}[\W_]*", ELLIPSIS, marked)
    return shortened


def _truncate_middle(text: str, width: int) -> str:
    half = width // 2
    return text if len(text) <= width else f"{text[:half]}{ELLIPSIS}{text[half + 1 - width :]}"


MAX_PRINTED_ROWS = 5
LINE_WIDTH = 100


def format_percent(confidence_level: float) -> str:
    return f"{decimal.Decimal(repr(confidence_level)).scaleb(2):f}%"


def _format_rounded(value: float, digits: int, rounding: str) -> str:
    if not math.isfinite(value):
        return str(value)
    rounded = decimal.Context(digits, rounding).create_decimal(repr(float(value)))
    return f"{float(rounded):.{digits}g}"


def format_lower(endpoint: float, digits: int = 4) -> str:
    """Round `endpoint` down to `digits`, so that the printed statement is as true as the computed one."""
    return _format_rounded(endpoint, digits, decimal.ROUND_FLOOR)


def format_upper(endpoint: float, digits: int = 4) -> str:
    return _format_rounded(endpoint, digits, decimal.ROUND_CEILING)


def format_interval(mean: float, low: float, high: float) -> tuple[str, str, str]:
    """Format `mean`, `low` and `high` with enough digits to distinguish them."""
    mean = float(mean)
    low = float(low)
    high = float(high)
    half_width = min(abs(mean - low) or math.inf, abs(high - mean) or math.inf)
    digits = min(17, 3 + int(math.log10(abs(mean)) - math.log10(half_width))) if abs(mean) > 100 * half_width else 4
    return f"{mean:.{digits}g}", format_lower(low, digits), format_upper(high, digits)


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def format_shape(functions: int | str | None, n_points: int) -> str:
    """Describe an input. `functions` is their number, the name of a built-in class, or None for an oracle."""
    named = format_count(functions, "function") if isinstance(functions, int) else functions or "an oracle"
    return f"{named} x {format_count(n_points, 'point')}"


def format_objective(absolute: bool) -> str:
    return "absolute" if absolute else "signed"


def format_direction(highest: bool) -> str:
    return "highest" if highest else "lowest"


def format_confidence_statement(result: GuaranteedResult, statement: str) -> str:
    return f"With {format_percent(result.confidence_level)} confidence {statement}."


def format_assumptions(result: GuaranteedResult) -> str:
    return "\n".join([f"This holds provided that {result.assumption}.", *result.notes])


def format_guarantee_type(result: GuaranteedResult) -> str:
    return "proved" if result.proved else "asymptotic"


def format_method(result: GuaranteedResult, subject: str) -> str:
    return f"Method {result.method} ({format_guarantee_type(result)}): {subject}."


def wrap_lines(*paragraphs: str) -> str:
    """Wrap each of `paragraphs` to LINE_WIDTH. Shorter lines, such as those of a table, are unchanged."""
    lines = "\n".join(paragraphs).splitlines()
    return "\n".join(textwrap.fill(line, LINE_WIDTH, break_on_hyphens=False) for line in lines)


def format_headline(answer: str, subject: str) -> str:
    line = f"{answer}: {subject}"
    return line if len(line) <= LINE_WIDTH else wrap_lines(f"{answer}:", subject)


def format_table(
    labels: Sequence[Hashable], rows: Array, header: Sequence[str], cells: Sequence[Sequence[str]], **counts: Array
) -> list[str]:
    """Return a line for `header` and for each of `rows`. The labels get the width that the other columns leave.

    Each of `counts` is a further column, with an entry for every function.
    """
    lines = [(*header, *counts)]
    lines += [
        (*row_cells, *(str(column[row]) for column in counts.values()))
        for row, row_cells in zip(rows, cells, strict=True)
    ]
    widths = [max(map(len, column)) + 2 for column in zip(*lines, strict=True)]
    names = ["function", *format_short_labels(labels, rows, max(16, LINE_WIDTH - 2 - sum(widths)))]
    name_width = max(map(len, names))
    return [
        f"  {name.ljust(name_width)}{''.join(map(str.rjust, line, widths, strict=True))}"
        for name, line in zip(names, lines, strict=True)
    ]
