"""Text that several docstrings share. A docstring includes an entry as a line with a dollar sign and its name."""

import inspect
import string

_ARGUMENTS = {
    "values": """
        values : array_like, shape (n_points, n_functions) or (n_functions, n_points)
            Each function's value at each point, such as each model's loss on each example. It may be an array of any
            real dtype, a nested list, a sparse array, a table, an xarray, a CPU tensor or a Dask array. A 1-D input is
            one function.""",
    "points": """
        points : array_like, shape (n_points, n_features) or (n_points,)
            A row for each point, as in scikit-learn, in any container that `radc.complexity` takes. A 1-D input is one
            feature. NaN and infinity are rejected when the class is used.""",
    "radius": """
        radius : float, default 1
            The largest norm. It must be fixed before the points are seen.""",
    "axis": """
        axis : int or str, optional
            The axis of the points: 0 if each row is a point, 1 if each row is a function, or the name of an xarray's
            dimension. Every 2-D input needs it.""",
    "absolute": """
        absolute : bool, default False
            Take the largest absolute value of the signed means, not the largest signed mean.""",
    "offsets": """
        offsets : array_like, shape (n_functions,), optional
            A finite number for each function, added to its signed (or absolute) mean inside the maximum. This gives
            the weighted complexity, which no bound takes.""",
    "value_range": """
        value_range : (float, float), optional
            The lowest and highest possible value, known before the data were seen. It is checked, and never inferred.
            Bool data have the range (0, 1) by default.""",
    "functions": """
        functions : {"fixed-list", "whole-class"}, optional
            "fixed-list" if no function was fitted, tuned or picked on these points, as for models on a test set.
            "whole-class" if they are every pattern that a class fixed in advance takes on these points. A model that
            was fitted on these points is neither. The default method needs this or, where it exists, `n_patterns`.""",
    "n_patterns": """
        n_patterns : int, optional
            For functions that were chosen or fitted on these points: an upper bound on the number of different rows
            that their class can give on these points. The class must have been fixed before the data. `radc.growth`
            has counts for classifiers under the 0/1 loss, and a plain integer is taken on trust. It needs the method
            "counting", which "auto" then picks.""",
    "autocorrelated": """
        autocorrelated : bool, optional
            True if the points are a stationary time series, in order, which only "sign-flip" takes. False if
            they are independent, however they were sorted. By default their order is checked, and evident dependence
            is rejected. It is required if the points are labeled with dates or times.""",
    "independent": """
        autocorrelated : bool, optional
            False if the points are independent, however they were sorted. By default their order is checked, and
            evident dependence is rejected. It is required if the points are labeled with dates or times. True is
            rejected too: for a time series, use `bounds` or `best_of`.""",
    "nan_policy": """
        nan_policy : {"raise", "omit"}, default "raise"
            "omit" leaves out NaN, null and masked entries: each function uses the points that it has, and a pair those
            that both have. An interval then concerns the function's mean where it is observed, and a paired test the
            shared points. Which entries are missing must be fixed in advance, unrelated to the values, or else i.i.d.
            along with them, which does not serve a time series. It needs dense input and a fixed list.""",
    "greater_is_better": """
        greater_is_better : bool
            True for scores or gains, False for losses. It has no default, since the wrong one certifies the worst.""",
    "list_method": """
        method : {"auto", "union", "sign-flip"}, default "auto"
            "union" is proved for i.i.d. points within `value_range`. "sign-flip" gains from correlation between the
            functions, needs no range and takes time series, but its guarantee is only asymptotic. "auto" is "union",
            or "sign-flip" if ``autocorrelated=True``.""",
    "confidence_level": """
        confidence_level : float, default 0.95
            The probability that the statement is true, at least 0.5 and below 1. Any Monte Carlo error counts inside
            it.""",
    "alternative": """
        alternative : {"two-sided", "less", "greater"}, default "two-sided"
            "less" bounds the truth from above only, and "greater" from below only.""",
    "n_resamples": """
        n_resamples : int, default 2000
            The number of Monte Carlo draws of the signs.""",
    "rng": """
        rng : int or numpy.random.Generator, optional
            A seed, or anything else that `numpy.random.default_rng` takes. One seed gives the same bits with any
            number of threads.""",
    "workers": """
        workers : int, optional
            The most threads to use. -1 is every core that this process may use. The default is also capped by
            ``OMP_NUM_THREADS``, and shared among calls that run at once. ``LOKY_MAX_CPU_COUNT`` caps both.""",
    "progress": """
        progress : bool, default False
            Show a progress bar, which needs tqdm.""",
    "ax": """
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.""",
}

_ATTRIBUTES = {
    "labels": """
        labels : sequence, length n_functions
            The functions' labels in the input, or else their indices.""",
    "n_observed": """
        n_points : int
            The number of points.
        n_observed : ndarray of int, shape (n_functions,)
            The number of points at which each function has a value.""",
    "sizes": """
        n_functions : int or None
            The number of functions, or None for a built-in class or an oracle.
        n_points : int
            The number of points.""",
    "used_complexity": """
        complexity : Complexity or None
            The empirical complexity that the method used, if any.""",
    "terms": """
        method : str
            The method that was used.
        confidence_level : float
            The probability that the statement is true.
        alternative : {"two-sided", "less", "greater"}
            Whether the truth is bounded from both sides, from above or from below.
        value_range : (float, float) or None
            The range that the values were declared to lie in.
        assumption : str
            What the guarantee rests on, in words.
        proved : bool
            False if the guarantee is only asymptotic.
        notes : tuple of str
            Anything else that the result prints, such as why an endpoint is infinite.""",
}

_OTHERS = {
    "count": """
        int
            The count, rounded up to a power of two if it has more than about 15,000 digits. `radc.bounds` rejects it
            for values other than 0 and 1, or for more points.""",
    "bad_input": """
        TypeError
            If the input does not hold real numbers, or an option has the wrong type.
        ValueError
            If the input is empty, ragged, too large or not finite, or is 2-D with no `axis`, or an option is out of
            range.""",
    "bad_sample": """
        ValueError
            If `value_range` is needed and missing, a value lies outside it, the order of the points shows dependence,
            or `functions` or `autocorrelated` is needed and missing. Also if the method does not take one of the
            options.""",
    "bad_tails": """
        ValueError
            If "sign-flip" has no range, or a time series, and there are under 30 points. Also if several functions are
            then dominated by a few points, or change too slowly for the length of the series.""",
    "gaffke": """
        .. [1] N. Gaffke, "Three test statistics for a nonparametric one-sided hypothesis on the mean of a nonnegative
               variable", Mathematical Methods of Statistics 14, 2005.
        .. [2] Vlassis and Thomas, arXiv preprint 2607.08415, which proves that Gaffke's test is valid.""",
}

_SHARED = {name: inspect.cleandoc(text) for name, text in (_ARGUMENTS | _ATTRIBUTES | _OTHERS).items()}


def insert_shared_docs[Documented](documented: Documented) -> Documented:
    if documented.__doc__:  # python -OO drops docstrings
        documented.__doc__ = string.Template(inspect.cleandoc(documented.__doc__)).substitute(_SHARED)
    return documented
