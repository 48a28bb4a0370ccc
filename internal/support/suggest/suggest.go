// Package suggest finds the word that a typing slip was meant to be.
package suggest

import (
	"fmt"
	"strings"
)

// Closest returns the candidate that word most likely misspells, and false when none is near enough to be
// worth offering. It never offers word itself, and the order of candidates does not matter.
func Closest(word string, candidates []string) (string, bool) {
	best, bestCost, found := "", 0, false
	for _, candidate := range candidates {
		if candidate == word {
			continue
		}
		cost, near := slipCost(fold(word), fold(candidate))
		if near && (!found || cost < bestCost || cost == bestCost && candidate < best) {
			best, bestCost, found = candidate, cost, true
		}
	}
	return best, found
}

// IsSlip reports whether a word is another but for its case, or one letter.
func IsSlip(word, meant string) bool {
	return word != meant && editDistance([]rune(fold(word)), []rune(fold(meant))) <= 1
}

// fold makes kubeVersion, kube-version and KUBE_VERSION one word.
func fold(word string) string {
	return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(word))
}

// slipCost ranks the slips: case or separators first, then a plural, then wrong letters.
func slipCost(a, b string) (cost int, near bool) {
	switch {
	case a == "" || b == "":
		return 0, false
	case a == b:
		return 0, true
	case isPlural(a, b) || isPlural(b, a):
		return 1, true
	}
	left, right := []rune(a), []rune(b)
	// One edit for every four letters, up to two: an edit turns a short word into an unrelated one.
	allowed := min(max(len(left), len(right))/4, 2)
	if max(len(left)-len(right), len(right)-len(left)) > allowed {
		return 0, false
	}
	edits := editDistance(left, right)
	return 1 + edits, edits <= allowed
}

func isPlural(plural, singular string) bool {
	stem, endsInY := strings.CutSuffix(singular, "y")
	return plural == singular+"s" || plural == singular+"es" || endsInY && plural == stem+"ies"
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b []rune) int {
	table := make([][]int, len(a)+1)
	for i := range table {
		table[i] = make([]int, len(b)+1)
		table[i][0] = i
	}
	for j := range table[0] {
		table[0][j] = j
	}
	for i := 1; i <= len(a); i++ {
		for j := 1; j <= len(b); j++ {
			replace := table[i-1][j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			table[i][j] = min(replace, table[i-1][j]+1, table[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				table[i][j] = min(table[i][j], table[i-2][j-2]+1)
			}
		}
	}
	return table[len(a)][len(b)]
}

// Advice offers the word that a slip was meant to be, and otherwise the fallback.
func Advice(word string, known []string, fallback string) string {
	if closest, found := Closest(word, known); found {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return fallback
}

// OneOf is Advice for a word that must be one of a few.
func OneOf(word string, allowed []string) string {
	return Advice(word, allowed, "use one of "+strings.Join(allowed, ", "))
}
