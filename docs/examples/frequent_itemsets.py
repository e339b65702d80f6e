"""Mine candidate itemsets on a first batch, then sample until each candidate's frequency is known to within a tenth.

The data are the 20,190 records of the RAND Health Insurance Experiment, as shipped in statsmodels. An item is a
trait such as "five or more visits", and the itemsets are all sets of up to three items. The table represents a database
too large to read, which is sampled with replacement.

Only the candidates are certified. An itemset that was rare in the first batch may still be frequent.
"""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import scipy.sparse
from statsmodels.datasets import randhie

import radc

MIN_FREQUENCY = 0.05
TOLERANCE = 0.1
BATCH_SIZE = 2000


def load_transactions() -> np.ndarray:
    """Return a bool matrix with a row for each transaction and a column for each item."""
    table = randhie.load_pandas().data
    items = [table[name] > 0 for name in ("idp", "physlm", "hlthg", "hlthf", "hlthp")]
    for name, edges in [
        ("mdvis", [1, 2, 3, 5, 10]),
        ("lncoins", [1, 3.5, 4.2]),
        ("lpi", [1, 5.5, 6, 6.5, 6.8]),
        ("fmde", [1, 6, 6.5, 7]),
        ("disea", [4, 8, 11, 14, 20]),
    ]:
        items += [np.digitize(table[name], edges) == bin_index for bin_index in range(len(edges) + 1)]
    return np.column_stack(items)


def build_itemsets(n_items: int) -> scipy.sparse.csr_array:
    """Return a column for each set of up to three of `n_items` items, with a one at each of its items."""
    itemsets = [items for size in range(1, 4) for items in itertools.combinations(range(n_items), size)]
    columns = np.repeat(np.arange(len(itemsets)), [len(items) for items in itemsets])
    return scipy.sparse.csr_array((np.ones(len(columns), np.int8), (np.concatenate(itemsets), columns)))


def compute_containment(batch: np.ndarray, itemsets: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """Return whether each transaction in `batch` contains each of `itemsets`."""
    overlap = scipy.sparse.csr_array(batch, dtype=np.int8) @ itemsets
    overlap.data = overlap.data == itemsets.sum(axis=0)[overlap.indices]
    overlap.eliminate_zeros()
    return overlap


def compute_relative_errors(result: radc.Bounds) -> np.ndarray:
    """Return each candidate's margin of error in `result`, as a fraction of its sample frequency."""
    return np.maximum(result.high - result.mean, result.mean - result.low) / result.mean


if __name__ == "__main__":
    database = load_transactions()
    rng = np.random.default_rng(0)
    itemsets = build_itemsets(database.shape[1])
    first_batch = compute_containment(rng.choice(database, BATCH_SIZE), itemsets)
    is_candidate = first_batch.mean(axis=0) >= MIN_FREQUENCY
    candidates = itemsets[:, is_candidate]
    print(f"The first {BATCH_SIZE:,} transactions give {is_candidate.sum()} candidates of {len(is_candidate):,}.")

    # The candidates were selected on points that the bound also uses, so n_patterns counts all the itemsets.
    # The bound holds at every look at once, so stopping as soon as it is small enough is valid.
    stream = radc.Stream(n_patterns=itemsets.shape[1])
    batch = first_batch[:, is_candidate]
    history = {}
    while True:
        stream.update(batch, axis=0)
        result = stream.bounds()
        errors = compute_relative_errors(result)
        history[result.n_points] = errors.max(), np.median(errors)
        if errors.max() <= TOLERANCE:
            break
        batch = compute_containment(rng.choice(database, BATCH_SIZE), candidates)
    print(f"After {result.n_points:,} transactions, every candidate's frequency is known to within {errors.max():.1%}.")

    # The whole table is available here, so the true frequencies can be checked.
    counts = sum(compute_containment(chunk, itemsets).sum(axis=0) for chunk in np.array_split(database, 10))
    true_frequencies = counts / len(database)
    n_missed = ((true_frequencies[is_candidate] < result.low) | (result.high < true_frequencies[is_candidate])).sum()
    n_omitted = (true_frequencies[~is_candidate] >= MIN_FREQUENCY).sum()
    print(f"Of their intervals, {n_missed} miss the true frequency.")
    print(f"Nothing is claimed for the other itemsets, of which {n_omitted} are in fact frequent.")

    _, ax = plt.subplots(layout="constrained")
    ax.loglog(list(history), list(history.values()), "o-", label=["rarest candidate", "median candidate"])
    ax.axhline(TOLERANCE, color="black", linewidth=0.8, label="tolerance")
    ax.set(xlabel="transactions sampled", ylabel="95% bound on the relative error")
    ax.set_title(f"{is_candidate.sum()} candidates, mined from {len(is_candidate):,} itemsets")
    ax.xaxis.set_minor_formatter("")
    ax.set_xticks([2000, 10_000, 30_000, 100_000], ["2,000", "10,000", "30,000", "100,000"])
    ax.legend()
    ax.figure.savefig("frequent_itemsets.png")
    print("Saved frequent_itemsets.png")
