"""What a source hands to the twin: records, their tables, and what-if questions."""
