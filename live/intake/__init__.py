"""From a live site's messages to its journalled Arrivals."""
