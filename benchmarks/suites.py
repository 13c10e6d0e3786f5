"""Each family's main workloads, and other kinds of problem that keep the tuning general."""

from phi.bench.workloads import FAMILIES, pooling, resizing, scatter

SUITES = {
    "pooling": {
        "main": FAMILIES["pooling"],
        "no-mask": [
            pooling("max", (3, 2, 1), (256, 64, 112, 112)),
            pooling("max", (2, 2, 0), (64, 64, 224, 224)),
            pooling("max", (5, 1, 2), (256, 512, 20, 20)),
            pooling("max", (2, 2, 0), (16, 32, 64, 64, 64)),
        ],
        "unlike": [
            pooling("index", (3, 2, 0), (64, 64, 147, 147)),
            pooling("index", (3, 1, 1), (1024, 832, 7, 7)),
            pooling("index", (13, 1, 6), (128, 512, 19, 19)),
            pooling("index", (2, 2, 0), (1, 3, 4001, 4001)),
            pooling("index", (4, 4, 0), (64, 64, 16000)),
            pooling("index", (1,), (256, 256, 28, 28)),
            pooling("index", (7,), (256, 512, 23, 23)),
            pooling("avg", (3, 2, 1), (256, 3, 299, 299)),
            pooling("avg", (5, 3, 0), (256, 768, 17, 17)),
            pooling("avg", (8, 8, 0), (32, 64, 192, 192)),
            pooling("avg", (5, 1, 2), (1, 2, 16_000_001)),
            pooling("avg", (1,), (8, 96, 300, 300)),
        ],
    },
    "resizing": {
        "main": FAMILIES["resizing"],
        "unlike": [
            resizing("bilinear", 2, (256, 512, 7, 7)),
            resizing("bilinear", 8, (16, 21, 65, 65)),
            resizing("bilinear", 0.75, (32, 64, 151, 151)),
            resizing("bicubic", 1.5, (1, 3, 2001, 3001)),
            resizing("bilinear", 0.25, (16, 3, 1080, 1920), antialias=True),
            resizing("bicubic", 0.125, (4, 3, 2160, 3840), antialias=True),
            resizing("nearest", 1.5, (8, 16, 60, 60, 60)),
            resizing("linear", 2.5, (32, 64, 16000)),
        ],
    },
    "scatter": {
        "main": FAMILIES["scatter"],
        "unlike": [
            scatter("gather", 2**17, (50257, 768), skew=4, gradient=True),
            scatter("gather", 2**25, (2**23,)),
            scatter("add", 2**24, (2**22, 3)),
            scatter("add", 2**22, (1000, 33)),
            scatter("add", 2**25, (4096,), skew=2),
            scatter("mean", 2**21, (2**18, 128), skew=2, gradient=True),
            scatter("max", 2**21, (2**18, 128), skew=2, gradient=True),
            scatter("assign", 2**21, (2**22, 64), gradient=True),
            scatter("assign", 2**25, (2**23,), skew=8),
        ],
        "unpool": [
            pooling("unpool", (2, 2, 0), (64, 64, 224, 224)),
            pooling("unpool", (3, 2, 1), (128, 64, 113, 113)),
            pooling("unpool", (2, 2, 0), (16, 32, 64, 64, 64)),
        ],
    },
}
