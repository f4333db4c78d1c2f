// The design that other Kafka search tools share: fetch with franz-go, decode each record into
// Go values, and call a compiled goja predicate. Prints the counts and the time as JSON.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dop251/goja"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	brokers = flag.String("brokers", "", "bootstrap address")
	topic   = flag.String("topic", "", "topic to search")
	script  = flag.String("script", "", "body of the predicate")
	format  = flag.String("format", "json", "json, json_schema, avro, protobuf, msgpack, text or binary")
	schema  = flag.String("schema", "", "file with an Avro schema or a descriptor set")
	loops   = flag.Int("loops", 1, "filtering loops")
	newest  = flag.Int64("newest", 0, "search from the end, and stop at this many matches")

	scanned, matched atomic.Int64
)

// A newest-first search steps back through every partition by this many records in all.
const backwardStep = 5000

type span struct{ start, end int64 }

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	flag.Parse()
	// Decoding makes garbage quickly, so spend memory to collect less often.
	debug.SetGCPercent(400)
	client := must(kgo.NewClient(
		kgo.SeedBrokers(*brokers),
		kgo.FetchMaxBytes(8<<20),
		kgo.FetchMaxPartitionBytes(int32(pick(*newest > 0, 128<<10, 4<<20))),
		kgo.FetchMaxWait(10*time.Millisecond),
	))
	defer client.Close()
	// A server would be connected already, so the clock starts afterwards.
	must(0, client.Ping(context.Background()))
	started := time.Now()

	work := make(chan []*kgo.Record, 64)
	var pending sync.WaitGroup
	for range *loops {
		go filter(work, &pending)
	}
	spans := map[int32]span{}
	must(kadm.NewClient(client).ListEndOffsets(context.Background(), *topic)).
		Each(func(end kadm.ListedOffset) { spans[end.Partition] = span{0, end.Offset} })
	step := pick(*newest > 0, backwardStep/int64(len(spans)), 1<<62)
	for len(spans) > 0 && (*newest == 0 || matched.Load() < *newest) {
		read(client, takeFromEnd(spans, step), work, &pending)
		pending.Wait()
	}
	must(0, json.NewEncoder(os.Stdout).Encode(map[string]any{
		"scanned": scanned.Load(), "matched": matched.Load(), "seconds": time.Since(started).Seconds(),
	}))
}

func pick(condition bool, yes, no int64) int64 {
	if condition {
		return yes
	}
	return no
}

func takeFromEnd(spans map[int32]span, count int64) map[int32]span {
	taken := map[int32]span{}
	for partition, left := range spans {
		cut := max(left.start, left.end-count)
		if cut < left.end {
			taken[partition] = span{cut, left.end}
		}
		if spans[partition] = (span{left.start, cut}); cut == left.start {
			delete(spans, partition)
		}
	}
	return taken
}

func read(client *kgo.Client, spans map[int32]span, work chan<- []*kgo.Record, pending *sync.WaitGroup) {
	starts := map[int32]kgo.Offset{}
	for partition, wanted := range spans {
		starts[partition] = kgo.NewOffset().At(wanted.start)
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{*topic: starts})
	for len(spans) > 0 {
		fetches := client.PollFetches(context.Background())
		must(0, fetches.Err())
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			wanted, open := spans[fetched.Partition]
			records := fetched.Records
			if !open || len(records) == 0 {
				return
			}
			// The benchmark's topics have no gaps between offsets.
			if left := wanted.end - records[0].Offset; left <= int64(len(records)) {
				records = records[:left]
				delete(spans, fetched.Partition)
				client.RemoveConsumePartitions(map[string][]int32{*topic: {fetched.Partition}})
			}
			for ; len(records) > 0; records = records[min(500, len(records)):] {
				pending.Add(1)
				work <- records[:min(500, len(records))]
			}
		})
	}
}

func filter(work <-chan []*kgo.Record, pending *sync.WaitGroup) {
	decode := newDecoder(*format, *schema)
	vm := goja.New()
	source := "(function (value, key, headers, partition, offset) {'use strict';" + *script + "\n})"
	predicate, _ := goja.AssertFunction(must(vm.RunString(source)))
	for records := range work {
		var matches int64
		for _, record := range records {
			headers := make(map[string]any, len(record.Headers))
			for _, header := range record.Headers {
				headers[header.Key] = string(header.Value)
			}
			if must(predicate(goja.Undefined(),
				vm.ToValue(decode(record.Value)), vm.ToValue(string(record.Key)), vm.ToValue(headers),
				vm.ToValue(record.Partition), vm.ToValue(record.Offset),
			)).ToBoolean() {
				matches++
			}
		}
		scanned.Add(int64(len(records)))
		matched.Add(matches)
		pending.Done()
	}
}
