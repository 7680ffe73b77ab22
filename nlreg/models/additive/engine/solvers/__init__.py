"""The inner solvers of local scoring. Each solves one penalised, weighted problem."""
