"""Does any of thousands of moving-average rules beat cash, or the S&P 500 itself, from 1999 to 2018?

The prices are those shipped in Kevin Sheppard's `arch` package. Costs and dividends are left out.
"""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from arch.data import sp500

import radc

DAYS_PER_YEAR = 252  # trading days a year

CAVEATS = """\
The guarantee is asymptotic. It assumes a stationary series with short memory, and twenty years of markets may drift.
It counts only the rules listed here, not any that were tried and dropped before."""


def compute_rule_returns() -> pd.DataFrame:
    """Return each rule's daily returns: long if yesterday's fast average was above its slow one, else short.

    A rule starts once its slow window is full, so the rules have different start dates, fixed in advance.
    """
    prices = sp500.load()["Adj Close"]
    market = prices.pct_change().to_numpy()
    lagged_averages = {window: prices.rolling(window).mean().shift().to_numpy() for window in range(1, 251)}
    rules = {
        f"{fast}/{slow}": np.sign(lagged_averages[fast] - lagged_averages[slow]) * market
        for fast, slow in itertools.product(range(1, 61), range(5, 251, 4))
        if fast < slow
    }
    return pd.DataFrame(rules, index=prices.index).dropna(how="all")


if __name__ == "__main__":
    returns = compute_rule_returns()
    # Days are a time series and returns have no useful range, so the method is "sign-flip".
    options = {"axis": 0, "greater_is_better": True, "autocorrelated": True, "rng": 0}
    options["nan_policy"] = "omit"  # each rule is evaluated on its own days, and a pair on the days that both have
    best = radc.best_of(returns, **options)
    print(best, end="\n\n")
    # Daily returns go in, so means and confidence limits are daily. Annualize them only for display.
    mean, low, high = DAYS_PER_YEAR * np.array([best.mean, best.low, best.high])
    print(f"That is {mean:.1%} a year, and truly from {low:.1%} to {high:.1%}.\n")

    against_cash = radc.beats(returns, 0, **options)
    print(against_cash, end="\n\n")
    market = sp500.load()["Adj Close"].pct_change().loc[returns.index]
    against_market = radc.beats(returns, market, **options)
    print(f"Against holding the index, the lowest adjusted p-value is {against_market.pvalues.min():.2f}.\n")
    print(CAVEATS)

    ax = against_cash.plot(top=12)
    ax.xaxis.set_major_locator(plt.MultipleLocator(0.02 / DAYS_PER_YEAR))
    ax.xaxis.set_major_formatter(lambda daily, _: f"{DAYS_PER_YEAR * daily:.0%}")
    ax.set(xlabel="mean return a year", ylabel="fast/slow window, in days")
    ax.figure.savefig("trading_rules.png")
    print("Saved trading_rules.png")
