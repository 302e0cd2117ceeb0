"""Results stored in format 1 name this module and its ``load``."""

from daskresample.stored import load as load
