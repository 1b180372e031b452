"""Pictures of a posterior, fresh or reopened from a file. Each takes `ax` and returns its matplotlib axes."""
