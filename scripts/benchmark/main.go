// Benchmark measures Coppice through MCP against baselines taken in the same run.
// scripts/bench builds and installs what it needs. It runs on Linux, and of Coppice's
// packages it imports only runner/task and scripts/browser.
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"
)

var (
	coppice = flag.String("coppice", "", "the binary to measure")
	peer    = flag.String("peer", "", "the peer server's script, which node runs")
	runs    = flag.Int("runs", 5, "samples for each figure; the slowest rows take fewer")
	only    = flag.String("only", "small,reads,queue,growth,web,11k,100k", "the parts to run, in order")
)

func main() {
	flag.Parse()
	b := newBench()
	defer b.close()
	fmt.Println("| Measure | Coppice: median (range) | Baseline | Its median (range) | Ratio | Aim |")
	fmt.Println("|---|---|---|---|---|---|")
	parts := map[string]func(){"small": b.small, "reads": b.reads, "queue": measureQueue, "11k": b.medium, "100k": b.large}
	parts["growth"], parts["web"] = b.growth, b.web
	for name := range strings.SplitSeq(*only, ",") {
		if parts[name] == nil {
			log.Panicf("there is no part %q", name)
		}
		parts[name]()
	}
}

// must panics, so that the deferred clean-up runs.
func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// get is must for a call that also returns a value.
func get[T any](value T, err error) T {
	must(err)
	return value
}

// A series is the samples of one figure, in milliseconds or megabytes.
type series []float64

func (s *series) add(d time.Duration) { *s = append(*s, float64(d.Microseconds())/1000) }

func (s *series) time(work func()) {
	began := time.Now()
	work()
	s.add(time.Since(began))
}

func (s series) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1)+0.5)]
}

func (s series) describe(unit string) string {
	number := "%.0f"
	if s.quantile(0.5) < 20 {
		number = "%.1f"
	}
	median := fmt.Sprintf(number+" %s", s.quantile(0.5), unit)
	if len(s) == 1 {
		return median
	}
	return median + fmt.Sprintf(" ("+number+"–"+number+")", s.quantile(0), s.quantile(1))
}

// row prints one line of the table. aim is the highest ratio that is good enough, or 0 for no aim.
func row(measure, unit string, ours series, baseline string, theirs series, aim float64) {
	ratio, verdict := ours.quantile(0.5)/theirs.quantile(0.5), ""
	if ratio <= aim {
		verdict = fmt.Sprintf("%gx, met", aim)
	} else if aim > 0 {
		verdict = fmt.Sprintf("%gx, **short**", aim)
	}
	fmt.Printf("| %s | %s | %s | %s | %.3gx | %s |\n",
		measure, ours.describe(unit), baseline, theirs.describe(unit), ratio, verdict)
}
