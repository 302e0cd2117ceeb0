"""A pytest plugin that turns the accelerator on before any test is collected."""

import daskresample as dr

dr.accelerate()
