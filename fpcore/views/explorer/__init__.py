"""The explorer: one offline web page in which anyone can search, sort and download a result."""
