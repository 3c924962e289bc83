"""Decides in which cycle each operation runs."""

from ipgen.schedule.plan import KernelPlan, plan_kernel, plan_together

__all__ = ["KernelPlan", "plan_kernel", "plan_together"]
