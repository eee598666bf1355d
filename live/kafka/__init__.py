"""Reading and writing a site's Kafka topics."""
