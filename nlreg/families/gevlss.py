"""The generalised extreme value family."""
