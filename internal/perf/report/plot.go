package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// A plot and its labels fit in 80 columns.
const (
	plotWidth  = 61
	plotHeight = 13
	labelWidth = 12
	labelEvery = 3 // rows
)

// The lines differ in marker as well as in colour, for terminals that have none.
var (
	markers = []string{"●", "▲", "■"}
	colours = []int{36, 33, 35}
)

type point struct {
	x, y  float64
	label string // of x
}

type line struct {
	name   string
	points []point
}

// plot is some lines on a grid of characters. Its y axis is logarithmic, or else starts at zero.
type plot struct {
	title       string
	logarithmic bool
	format      func(y float64) string
	lines       []line
}

// axis maps values to steps from 0 to last.
type axis struct {
	least, most float64
	last        int
}

func (a axis) step(v float64) float64 {
	if a.most == a.least {
		return float64(a.last / 2)
	}
	return (v - a.least) / (a.most - a.least) * float64(a.last)
}

func (a axis) value(step int) float64 {
	return a.least + (a.most-a.least)*float64(step)/float64(a.last)
}

func round(step float64) int { return int(math.Round(step)) }

// height is y on the scale of the axis.
func (p plot) height(y float64) float64 {
	if p.logarithmic {
		return math.Log(max(y, 1e-10)) // a coarse clock can give zero
	}
	return y
}

func (p plot) axes(all []point) (x, y axis) {
	x, y = axis{math.Inf(1), math.Inf(-1), plotWidth - 1}, axis{math.Inf(1), math.Inf(-1), plotHeight - 1}
	if !p.logarithmic {
		y.least = 0
	}
	for _, pt := range all {
		x.least, x.most = min(x.least, pt.x), max(x.most, pt.x)
		y.least, y.most = min(y.least, p.height(pt.y)), max(y.most, p.height(pt.y))
	}
	return x, y
}

func (p plot) draw(out io.Writer, paint Paint) {
	var all []point
	title := paint(bold, p.title)
	for k, l := range p.lines {
		slices.SortFunc(l.points, byX)
		all = append(all, l.points...)
		title += "   " + paint(colours[k%len(colours)], markers[k%len(markers)]+" "+l.name)
	}
	x, y := p.axes(all)
	fmt.Fprintf(out, "\n%s\n", title)
	for row, cells := range slices.Backward(p.grid(x, y, paint)) {
		label, rule := "", "│"
		if row%labelEvery == 0 {
			value := y.value(row)
			if p.logarithmic {
				value = math.Exp(value)
			}
			label, rule = p.format(value), "┤"
		}
		fmt.Fprintln(out, strings.TrimRight(fmt.Sprintf("%*s %s%s", labelWidth, label, rule, strings.Join(cells, "")), " "))
	}
	slices.SortFunc(all, byX)
	drawAxis(out, x, all)
}

func byX(a, b point) int { return cmp.Compare(a.x, b.x) }

// grid returns the rows from the bottom up. No line's dots hide another's markers.
func (p plot) grid(x, y axis, paint Paint) [][]string {
	rows := make([][]string, plotHeight)
	for row := range rows {
		rows[row] = slices.Repeat([]string{" "}, plotWidth)
	}
	for k, l := range p.lines {
		for i := 1; i < len(l.points); i++ {
			from, to := l.points[i-1], l.points[i]
			left, right := round(x.step(from.x)), round(x.step(to.x))
			low, high := y.step(p.height(from.y)), y.step(p.height(to.y))
			for column := left + 1; column < right; column++ {
				rows[round(low+(high-low)*float64(column-left)/float64(right-left))][column] = paint(colours[k%len(colours)], "·")
			}
		}
	}
	for k, l := range p.lines {
		for _, pt := range l.points {
			rows[round(y.step(p.height(pt.y)))][round(x.step(pt.x))] = paint(colours[k%len(colours)], markers[k%len(markers)])
		}
	}
	return rows
}

// drawAxis labels the last of the points, and as many others as there is room for.
func drawAxis(out io.Writer, x axis, points []point) {
	const gap = 2
	start := func(pt point) int { return labelWidth + 2 + round(x.step(pt.x)) - len(pt.label)/2 }
	rule, labels, last := slices.Repeat([]string{"─"}, plotWidth), "", len(points)-1
	for k, pt := range points {
		if k == last || start(pt) >= len(labels)+gap && start(pt)+len(pt.label)+gap <= start(points[last]) {
			rule[round(x.step(pt.x))] = "┬"
			labels += strings.Repeat(" ", start(pt)-len(labels)) + pt.label
		}
	}
	fmt.Fprintf(out, "%*s └%s\n%s\n", labelWidth, "", strings.Join(rule, ""), labels)
}
