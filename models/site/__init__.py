"""A site's hardware and its grid."""
