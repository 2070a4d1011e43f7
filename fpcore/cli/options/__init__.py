"""The commands' options, as typed groups. A field has the name of the library's argument that it fills."""
