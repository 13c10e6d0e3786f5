// What the two kernels for small windows share. Their windows are compiled in, so that every loop
// unrolls and a thread's whole tile stays in registers.
//
// Constants:
//   KD KH KW, SD SH SW, DD DH DW, PD PH PW   kernel size, stride, dilation and leading padding
//   TH TW                                    the rows and columns that one thread writes
//   READ_COLUMNS, WRITE_COLUMNS              columns in one wide access; 1 with channels last
//   TAP_TRACE     whether the trace of MAX is the tap's number in its window, which fits a byte,
//                 and not the cell's offset in its plane

#include "pool/pool_values.h"

#define SPAN_D (DD * (KD - 1) + 1)
#define SPAN_H (DH * (KH - 1) + 1)
#define SPAN_W (DW * (KW - 1) + 1)

#define READ_PACK (READ_COLUMNS * PACK_SIZE)
#define WRITE_PACK (WRITE_COLUMNS * PACK_SIZE)

typedef struct {
  Pooling pooling;
  Grid grid;
} Sizes;

INLINE Axis with_constants(Axis axis, int span, int stride, int begin) {
  axis.span = span;
  axis.step.value = stride;
  axis.shift = begin;
  return axis;
}

INLINE Pooling with_window(Pooling pooling) {
  pooling = specialised(pooling);
  pooling.depth = with_constants(pooling.depth, SPAN_D, SD, PD);
  pooling.height = with_constants(pooling.height, SPAN_H, SH, PH);
  pooling.width = with_constants(pooling.width, SPAN_W, SW, PW);
  return pooling;
}

// Whether a cell this far from the start of a window is one of its taps.
INLINE bool is_tap(int distance, int span, int dilation) {
  return distance >= 0 && distance < span && distance % dilation == 0;
}

// The trace of the cell (d, h, w) of the window that starts at (d0, h0, w0).
INLINE idx trace_at(Pooling p, idx d, idx h, idx w, idx d0, idx h0, idx w0) {
  if (TAP_TRACE) return ((d - d0) / DD * KH + (h - h0) / DH) * KW + (w - w0) / DW;
  return cell_offset(p, d, h, w);
}
