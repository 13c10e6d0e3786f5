"""Turns a kernel's Python into machine code: it writes LLVM's IR, which LLVM then compiles."""
