"""Devices for a `Queue` on a Zynq or a Zynq UltraScale+ board that runs PYNQ."""

from ipgen.pynq.device import PynqDevice, RemotePynqDevice

__all__ = ["PynqDevice", "RemotePynqDevice"]
