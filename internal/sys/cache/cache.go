// Package cache remembers the values that were used last, up to a total weight.
package cache

import "sync"

// Cache is safe for concurrent use. It keeps two generations. When the young one outweighs the limit it
// becomes the old one, and the values in the previous old one that were not used since are dropped.
type Cache[K comparable, V any] struct {
	limit int

	mu         sync.Mutex
	young, old map[K]weighed[V]
	weight     int // of the young
}

type weighed[V any] struct {
	value  V
	weight int
}

// New returns a cache that holds about twice limit at most.
func New[K comparable, V any](limit int) *Cache[K, V] {
	return &Cache[K, V]{limit: limit, young: map[K]weighed[V]{}}
}

// Get returns a value, if it is still there.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, ok := c.young[key]
	if !ok {
		if found, ok = c.old[key]; ok {
			c.put(key, found)
		}
	}
	return found.value, ok
}

// Put remembers a value.
func (c *Cache[K, V]) Put(key K, value V, weight int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.put(key, weighed[V]{value, weight})
}

func (c *Cache[K, V]) put(key K, item weighed[V]) {
	if c.weight > c.limit {
		c.young, c.old, c.weight = map[K]weighed[V]{}, c.young, 0
	}
	c.young[key] = item
	c.weight += item.weight
}
