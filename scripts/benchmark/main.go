// Benchmark measures Coppice through MCP against baselines taken in the same run.
// scripts/bench builds and installs what it needs. It runs on Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"
)

var (
	coppice = flag.String("coppice", "", "the binary to measure")
	peer    = flag.String("peer", "", "the peer server's script, which node runs")
	runs    = flag.Int("runs", 5, "samples for each figure; the slowest rows take fewer")
	only    = flag.String("only", "small,11k,100k,reads", "the parts to run")
)

func main() {
	flag.Parse()
	b := newBench()
	defer b.close()
	fmt.Println("| Measure | Coppice: median (range) | Baseline | Its median (range) | Ratio | Aim |\n|---|---|---|---|---|---|")
	for _, part := range []struct {
		name string
		run  func()
	}{{"small", b.small}, {"reads", b.reads}, {"11k", b.medium}, {"100k", b.large}} {
		if slices.Contains(strings.Split(*only, ","), part.name) {
			part.run()
		}
	}
}

// must panics, so that the deferred clean-up runs.
func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// A series is the samples of one figure.
type series struct {
	unit   string
	values []float64
}

func (s *series) add(d time.Duration) {
	s.unit, s.values = "ms", append(s.values, float64(d.Microseconds())/1000)
}

func (s *series) time(work func()) {
	began := time.Now()
	work()
	s.add(time.Since(began))
}

func (s series) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s.values))[int(q*float64(len(s.values)-1)+0.5)]
}

func (s series) String() string {
	number := func(v float64) string {
		if v < 20 {
			return fmt.Sprintf("%.1f", v)
		}
		return fmt.Sprintf("%.0f", v)
	}
	if len(s.values) == 1 {
		return number(s.values[0]) + " " + s.unit
	}
	return fmt.Sprintf("%s %s (%s–%s)", number(s.quantile(0.5)), s.unit, number(s.quantile(0)), number(s.quantile(1)))
}

// row prints one line. An aim of 0 is a figure that has none.
func row(measure string, ours series, baseline string, theirs series, aim float64) {
	ratio, verdict := ours.quantile(0.5)/theirs.quantile(0.5), ""
	if aim > 0 {
		verdict = fmt.Sprintf("%gx, %s", aim, map[bool]string{true: "met", false: "**short**"}[ratio <= aim])
	}
	_, _ = fmt.Fprintf(os.Stdout, "| %s | %s | %s | %s | %.3gx | %s |\n", measure, ours, baseline, theirs, ratio, verdict)
}
