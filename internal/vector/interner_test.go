package vector

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func randomTexts(random *rand.Rand, format string, count, distinct int) *Dict {
	texts := &Dict{}
	for range count {
		texts.Append(fmt.Appendf(nil, format, random.IntN(distinct)))
	}
	return texts
}

func TestInternAllGivesCodesInOrderOfFirstSight(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var interner Interner
	want := map[string]uint32{}
	for _, count := range []int{0, 1, TextsAtOnce, TextsAtOnce + 1, 2 * coldSlots, 5, 0, 2 * coldSlots} {
		texts := randomTexts(random, "%d", count, 2*coldSlots)
		codes := interner.InternAll(nil, texts)
		if len(codes) != count {
			t.Fatalf("%d codes for %d texts", len(codes), count)
		}
		for i, code := range codes {
			text := string(texts.Value(uint32(i)))
			if _, seen := want[text]; !seen {
				want[text] = uint32(len(want))
			}
			if code != want[text] || string(interner.Dict().Value(code)) != text {
				t.Fatalf("%s has the code %d, want %d", text, code, want[text])
			}
		}
	}
}

func BenchmarkInternAll(b *testing.B) {
	const rows = 2_000_000
	for name, format := range map[string]string{"short": "u%07d", "long": "https://example.com/articles/%d/comments?page=1"} {
		texts := randomTexts(rand.New(rand.NewPCG(1, 1)), format, rows, rows/2)
		b.Run(name, func(b *testing.B) {
			codes := make([]uint32, 0, rows)
			for b.Loop() {
				new(Interner).InternAll(codes, texts)
			}
		})
	}
}
