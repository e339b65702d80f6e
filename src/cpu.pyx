"""CPU feature detection. It is compiled for the baseline target, so it is safe to import on any CPU."""

cdef extern from *:
    """
    #if RADC_TARGETS > 1
    /* The builtin also checks that the operating system saves the wide registers. */
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi2") && HAS("popcnt"))
    #define HAS_AVX512 (RADC_TARGETS > 2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
    """
    const int HAS_AVX2
    const int HAS_AVX512


def available_targets():
    """Return the targets that were built and that this CPU supports, slowest first."""
    targets = ["baseline"]
    if HAS_AVX2:
        targets.append("avx2")
        if HAS_AVX512:
            targets.append("avx512")
    return targets
