"""Resizing problems that between them reach every mode, growing and shrinking."""

from phi.testing.sample import Sample

# fmt: off
SAMPLES = (
    Sample("nearest, doubled", "nearest_interp", (2, 8, 6, 12), {"scale_factor": 2}),
    Sample("nearest, exact", "nearest_interp", (2, 3, 9, 5, 31),
           {"size": [4, 7, 11], "nearest_mode": "exact"}),
    Sample("linear, a long signal", "linear_interp", (1, 3, 3001), {"scale_factor": 1.7}),
    Sample("bilinear, doubled", "bilinear_interp", (2, 20, 7, 12), {"scale_factor": 2}),
    Sample("bilinear, one axis each way", "bilinear_interp", (2, 3, 37, 9),
           {"size": [5, 31], "align_corners": True}),
    Sample("bilinear, antialiased", "bilinear_interp", (1, 4, 40, 63),
           {"scale_factor": [0.3, 0.45], "antialias": True}),
    Sample("trilinear", "trilinear_interp", (1, 6, 4, 5, 6), {"size": [9, 7, 13], "align_mode": 1}),
    Sample("bicubic", "bicubic_interp", (2, 3, 9, 11), {"scale_factor": [3.7, 2]}),
    Sample("bicubic, a thumbnail", "bicubic_interp", (1, 2, 150, 301),
           {"size": [3, 7], "antialias": True}),
    Sample("extreme ratios", "bilinear_interp", (1, 2, 1, 4096),
           {"size": [4096, 1], "antialias": True}),
)
# fmt: on
