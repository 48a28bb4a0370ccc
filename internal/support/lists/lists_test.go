package lists

import (
	"fmt"
	"testing"
)

func TestOrderIsKeptAndTheInputLeftAlone(t *testing.T) {
	words := []string{"ccc", "a", "bbb", "dd", "e"}
	long := Filter(words, func(word string) bool { return len(word) > 1 })
	byLength := GroupBy(words, func(word string) int { return len(word) })
	const want = "[ccc bbb dd] [[ccc bbb] [a e] [dd]] [ccc a bbb dd e]"
	if got := fmt.Sprint(long, byLength, words); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
