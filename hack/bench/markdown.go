package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	notMeasured = "not measured"
	megabyte    = 1e6
)

// goal is an upper limit. A value of zero was not measured.
type goal struct {
	work         string
	value, limit float64
	format       string
}

// page prints the tables, and keeps the goals for the last one.
type page struct {
	out   io.Writer
	goals []goal
}

func (p *page) addGoal(work string, value, limit float64, format string) {
	p.goals = append(p.goals, goal{work: work, value: value, limit: limit, format: format})
}

func (p *page) addRatioGoal(work string, c, baseline *contender, limit float64) {
	p.addGoal(work, c.ratioTo(baseline), limit, "%.2f×")
}

func (p *page) addMemoryGoal(work string, c *contender, megabytes float64) {
	p.addGoal(work, float64(c.peak.pss)/megabyte, megabytes, "%.0f MB")
}

func (b *bench) printMethod(versions []string) error {
	_, err := fmt.Fprintf(b.page.out, `Measured on %s/%s with %d CPUs: %s.

Times are medians of %d interleaved runs of whole processes; chartcheck runs with `+"`--helm-version %s`"+`.
Memory is the highest sum over the process tree in %d other runs, sampled every %s, so a short process can peak unseen.
PSS counts a page that processes share once, and RSS once for each.
`, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), strings.Join(versions, ", "),
		b.runs, b.runner.helmMajor, min(b.runs, memoryRounds), sampleInterval)
	return err
}

// printComparison gives each median as a ratio to the first.
func (p *page) printComparison(title string, contenders []*contender) error {
	rows := [][]string{{"Command", "Median", "Range", "Ratio", "Peak PSS", "Peak RSS", "Notes"}}
	for _, c := range contenders {
		if c.missing != "" {
			rows = append(rows, []string{c.name, notMeasured, "", "", "", "", c.missing})
			continue
		}
		rows = append(rows, []string{
			c.name, seconds(c.median()), seconds(slices.Min(c.times)) + " to " + seconds(slices.Max(c.times)),
			figure("%.2f×", c.ratioTo(contenders[0])), megabytes(c.peak.pss), megabytes(c.peak.rss), c.note,
		})
	}
	return p.printTable(title, rows)
}

func (p *page) printGoals() error {
	if len(p.goals) == 0 {
		return nil
	}
	rows := [][]string{{"Work", "Measured", "At most", "Goal"}}
	for _, g := range p.goals {
		outcome := "met"
		switch {
		case g.value == 0:
			outcome = notMeasured
		case g.value > g.limit:
			outcome = "**missed**"
		}
		rows = append(rows, []string{g.work, figure(g.format, g.value), figure(g.format, g.limit), outcome})
	}
	return p.printTable("Goals", rows)
}

// printTable takes the heading as the first row.
func (p *page) printTable(title string, rows [][]string) error {
	text := "\n### " + title + "\n\n"
	for _, row := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		text += "| " + strings.Join(row, " | ") + " |\n"
	}
	_, err := fmt.Fprint(p.out, text)
	return err
}

func figure(format string, value float64) string {
	if value == 0 {
		return notMeasured
	}
	return fmt.Sprintf(format, value)
}

func seconds(d time.Duration) string { return figure("%.3f s", d.Seconds()) }

func megabytes(bytes uint64) string { return figure("%.0f MB", float64(bytes)/megabyte) }
