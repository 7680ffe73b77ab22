"""Tests, intervals, importance and effects."""
