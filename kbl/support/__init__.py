"""Utilities for every layer: errors, diagnostics, files, text layout, threads and JIT compilation."""
