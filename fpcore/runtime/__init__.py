"""What any stage needs and that knows nothing of baskets: threads, C buffers, vector code and argument checks."""
