"""LLVM IR as typed Python objects: grammar, data layout, control flow, builder and printer."""
