"""What `fit` adds to the search: choosing families, prior knowledge, checkpoints and progress."""
