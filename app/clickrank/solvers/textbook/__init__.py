"""The solvers that are there to be studied. `auto` never picks one of them."""
