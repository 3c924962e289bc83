"""Decides in which cycle each operation runs."""

from ipgen.schedule.plan import KernelPlan, plan_kernel

__all__ = ["KernelPlan", "plan_kernel"]
