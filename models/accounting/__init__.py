"""Who used what: each job's energy, carbon and cost, from the best source that there is."""
