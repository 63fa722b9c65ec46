"""Rows that are spread over Dask partitions. Only this package imports Dask."""
