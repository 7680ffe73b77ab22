"""A formula on data that are larger than memory: what it learns, and the rows that it uses."""
