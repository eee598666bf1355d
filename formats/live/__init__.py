"""Where release 0.1 had the arguments of `ReadKafka` and `PublishKafka`, so that its programs still run."""
