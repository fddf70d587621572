"""The parent's handles on fork servers, and the cache of those that are idle."""
