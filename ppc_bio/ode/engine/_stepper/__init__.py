"""The batched stepper, in Numba. It is compiled once and calls the equations through pointers."""
