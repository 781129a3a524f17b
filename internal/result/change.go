package result

// Action is what a change does to its resource.
type Action string

// The actions.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Restart Action = "restart"
)

// CostKind is a consequence that an operator has to accept.
type CostKind string

// The costs.
const (
	CostRestart   CostKind = "restart"
	CostInterrupt CostKind = "interrupt"
	CostHide      CostKind = "hide"
	CostErase     CostKind = "erase"
	CostWiden     CostKind = "widen"
)

// CostKinds lists every cost.
var CostKinds = []CostKind{CostRestart, CostInterrupt, CostHide, CostErase, CostWiden}

// Cost is one consequence of a change.
type Cost struct {
	Kind   CostKind `json:"kind"`
	Detail string   `json:"detail"`
}

// Field is one thing that differs. An empty side is absent.
type Field struct {
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// Change describes what would be done to one resource.
type Change struct {
	ID     string  `json:"id"`
	Action Action  `json:"action"`
	Fields []Field `json:"fields"`
	Costs  []Cost  `json:"costs"`
	Diff   string  `json:"diff,omitempty"` // unified, for files that sbx owns
}
