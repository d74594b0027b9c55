"""Readers and writers: the files of each framework, to and from the IR."""
