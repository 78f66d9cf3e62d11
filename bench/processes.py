"""A fresh process for each measurement, so that its compile time and its memory are its own."""

import concurrent.futures
import multiprocessing


def fresh_processes(initializer=None) -> concurrent.futures.ProcessPoolExecutor:
    context = multiprocessing.get_context("spawn")
    return concurrent.futures.ProcessPoolExecutor(1, context, initializer, max_tasks_per_child=1)
