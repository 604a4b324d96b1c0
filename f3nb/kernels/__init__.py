"""The compiled code. It is the same for every plan: a plan is an array of instructions that it interprets.

Kernels read memory through plain pointers, because one instruction may read any of thousands of arrays. The
runtime keeps those arrays alive, and pads each so that a vector load may run past its last entry.
"""
