//go:build !linux

package main

// Without /proc, memory is reported as not measured, and a wait for idleness lasts one window.

func memoryOf([]int) memory { return memory{} }

func cpuSecondsOf([]int) float64 { return 0 }
