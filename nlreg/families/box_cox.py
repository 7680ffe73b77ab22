"""The Box-Cox families."""
