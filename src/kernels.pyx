"""All kernels of radc, compiled once for each dispatch target.

Sampling is fast because a draw does not cost a pass over the points. A block of rows occupies the vector lanes, and for
each group of 256 draws:

    points --scatter-add--> 256 buckets --Walsh-Hadamard transform--> 256 signed sums --max/min--> running extrema

Each reduction has one entry point, which reads the user's array in place. Lane layout, centering and the fallback from
int16 to float64 are internal. Most entry points are a Kernel, which many threads can run at once without the GIL.
docs/kernels.md has the algorithms and their proofs.

Data layout: a "packed" buffer is indexed [point][row]. Each point of a block of rows fills one cache line ("line" in
names and comments), which holds F64_BLOCK_ROWS float64 lanes or I16_BLOCK_ROWS int16 lanes.
"""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_STRIDES, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_EPSILON
from libc.math cimport (
    INFINITY, M_LOG2E, M_PI, M_SQRT2, NAN, exp, fabs, fma, isfinite, isnan, ldexp, log, log1p, rint, sqrt
)
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from math import gcd

import numpy as np

include "core/simd.pxi"
include "core/simd_math.pxi"
include "core/tuning.pxi"
include "core/memory.pxi"
include "core/work_queue.pxi"
include "core/transpose.pxi"
include "core/convert.pxi"
include "core/matrix_view.pxi"
include "core/reader.pxi"
include "core/sparse_reader.pxi"
include "core/centering.pxi"
include "core/csr.pxi"

include "sample/tile_statistics.pxi"
include "sample/running_extrema.pxi"
include "sample/sign_operator.pxi"
include "sample/scatter_add.pxi"
include "sample/gather.pxi"
include "sample/hadamard.pxi"
include "sample/lookup_tables.pxi"
include "sample/signed_sums.pxi"
include "sample/quantized_block.pxi"
include "sample/prefilter.pxi"

include "classes/signs.pxi"
include "classes/norms.pxi"
include "classes/prefix_scan.pxi"

include "exact/tree.pxi"
include "exact/prefilter.pxi"
include "exact/leaves.pxi"
include "exact/clusters.pxi"
include "exact/branch_and_bound.pxi"
include "exact/hamming.pxi"

include "rows/bit_packing.pxi"
include "rows/pair_counts.pxi"
include "rows/moment_accumulator.pxi"
include "rows/moment_loops.pxi"
include "rows/differences.pxi"
include "rows/moments.pxi"
include "rows/pair_moments.pxi"
include "rows/autocorrelation.pxi"
include "rows/standardize.pxi"
include "rows/batch_means.pxi"
include "rows/even_sums.pxi"
include "rows/log_cosh.pxi"
include "rows/power_sums.pxi"

include "stats/roots.pxi"
include "stats/gaffke.pxi"
include "stats/counting.pxi"
include "stats/catoni.pxi"
include "stats/row_wise.pxi"
