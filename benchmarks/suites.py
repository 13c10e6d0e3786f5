"""Each family's main workloads, and other kinds of problem that keep the tuning general."""

from benchmarks.sweeps.rescalings import rescalings
from benchmarks.sweeps.samplings import samplings
from benchmarks.sweeps.scatters import scatters
from benchmarks.sweeps.windows import paddings, poolings_and_resizings
from phi.testing.kit import all_suites
from phi.testing.pool.workloads import pooling
from phi.testing.resize.workloads import resizing
from phi.testing.scatter.workloads import along, scatter

# Each makes its workloads from a seed.
SWEEPS = {
    "sweep": poolings_and_resizings,
    "padding-sweep": paddings,
    "rescaling-sweep": rescalings,
    "sampling-sweep": samplings,
    "scatter-sweep": scatters,
}
SUITES = {
    **all_suites(),
    "hard": [
        pooling("index", (3, 1, 1), (1024, 832, 7, 7)),
        pooling("index", (13, 1, 6), (128, 512, 19, 19)),
        pooling("index", (7,), (256, 512, 23, 23)),
        pooling("avg", (1,), (8, 96, 300, 300)),
        resizing("bilinear", 8, (16, 21, 65, 65)),
        resizing("bilinear", 0.25, (16, 3, 1080, 1920), antialias=True),
        resizing("bicubic", 0.125, (4, 3, 2160, 3840), antialias=True),
    ],
    "no-mask": [
        pooling("max", (3, 2, 1), (256, 64, 112, 112)),
        pooling("max", (2, 2, 0), (64, 64, 224, 224)),
        pooling("max", (5, 1, 2), (256, 512, 20, 20)),
        pooling("max", (2, 2, 0), (16, 32, 64, 64, 64)),
    ],
    "narrow": [
        workload
        for skew in (1, 8)
        for workload in (
            scatter("add", 2**25, (2**23,), skew),
            scatter("add", 2**24, (2**22, 3), skew),
            scatter("add", 2**23, (169_343, 8), skew),
            scatter("add", 2**22, (1000, 33), skew),
            scatter("add", 2**22, (2**19, 33), skew),
            along("add", 32768, (32, 64, 4096), 2, skew=skew),
        )
    ],
    "scatter-kinds": [
        scatter("gather", 2**17, (50257, 768), skew=4, gradient=True),
        scatter("gather", 2**25, (2**23,)),
        scatter("add", 2**25, (4096,), skew=2),
        scatter("mean", 2**21, (2**18, 128), skew=2, gradient=True),
        scatter("max", 2**21, (2**18, 128), skew=2, gradient=True),
        scatter("assign", 2**21, (2**22, 64), gradient=True),
        scatter("assign", 2**25, (2**23,), skew=8),
    ],
}
