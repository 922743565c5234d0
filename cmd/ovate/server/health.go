package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/ovate/ovate/internal/access"
	"github.com/ovate/ovate/internal/api"
	"github.com/ovate/ovate/internal/cluster"
	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/headroom"
	"github.com/ovate/ovate/internal/health"
	"github.com/ovate/ovate/internal/wake"
	"github.com/ovate/ovate/internal/wire"
)

const (
	// surveyPatience is how long a report of health waits for the nodes and the roles, and
	// storePatience how long for a store or an election.
	surveyPatience = 5 * time.Second
	storePatience  = 3 * time.Second
	nodesAtOnce    = 64
	// A disk is nearly full when less than both of these is free.
	lowDiskPercent = 10
	lowDiskBytes   = 2 << 30
)

// examineCall takes the role to examine, or cluster.Node.
var examineCall = wire.Method[cluster.Role, health.Findings]{Name: "health.examine"}

// serveHealth comes after the roles have started. Callers who ask at the same time share one survey.
func (n *node) serveHealth() {
	if n.calls != nil {
		examineCall.Serve(n.calls, n.examineHere)
	}
	var surveys singleflight.Group
	n.router.Handle("GET "+health.Path, api.SignedIn, func(w http.ResponseWriter, r *http.Request) error {
		survey, _, _ := surveys.Do("", func() (any, error) {
			ctx, cancel := context.WithTimeout(access.AsServer(context.WithoutCancel(r.Context())), surveyPatience)
			defer cancel()
			return n.survey(ctx), nil
		})
		return api.WriteJSON(w, http.StatusOK, survey.(*health.Survey).ReportTo(access.CallerOf(r.Context()), time.Now()))
	})
}

// leadership is why a role has no leader, and why it gave no findings.
type leadership struct{ vacancy, silence error }

// survey asks everything at once. Of problems that follow from each other, it keeps the first.
func (n *node) survey(ctx context.Context) *health.Survey {
	var survey health.Survey
	var members []cluster.Member
	var metadataErr, etcdErr error
	var coordinator, overlord leadership
	brief, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	var asking sync.WaitGroup
	asking.Go(func() { _, metadataErr = n.metadata.Identity(brief) })
	asking.Go(func() { coordinator.vacancy = n.awaitLeader(brief, cluster.Coordinator) })
	asking.Go(func() { overlord.vacancy = n.awaitLeader(brief, cluster.Overlord) })
	asking.Go(func() { survey.Coordinator, coordinator.silence = n.examineRole(ctx, cluster.Coordinator) })
	asking.Go(func() { survey.Overlord, overlord.silence = n.examineRole(ctx, cluster.Overlord) })
	members, etcdErr = n.cluster.Members(brief, cluster.Node)
	survey.Nodes = n.examineNodes(ctx, members)
	asking.Wait()

	if metadataErr != nil {
		survey.Problems = append(survey.Problems, storeDown("The metadata store", "Writes fail until it is back.", metadataErr))
	}
	if etcdErr != nil {
		survey.Problems = append(survey.Problems, storeDown("etcd", "Writes wait, and nothing moves, until it is back.", etcdErr))
	}
	if survey.Problems != nil {
		return &survey
	}
	for _, role := range allRoles {
		p := health.Problem{Severity: health.Critical, Subject: string(role), Remedy: "Look at the log of each " + string(role) + "."}
		leader := map[cluster.Role]leadership{cluster.Coordinator: coordinator, cluster.Overlord: overlord}[role]
		switch {
		case !n.config.has(role) && !slices.ContainsFunc(members, func(m cluster.Member) bool { return m.Process != nil && slices.Contains(m.Process.Roles, role) }):
			p.Kind, p.Summary, p.Remedy = health.RoleMissing, fmt.Sprintf("No %s is running.", role), fmt.Sprintf("Start a node with --roles %s.", role)
		case leader.vacancy != nil:
			p.Kind, p.Summary = health.LeaderMissing, fmt.Sprintf("No %s leads.", role)
		case leader.silence != nil:
			p.Kind, p.Summary, p.Cause = health.NotAnswering, fmt.Sprintf("The %s does not answer.", role), causeOf(leader.silence)
		default:
			continue
		}
		survey.Problems = append(survey.Problems, p)
	}
	return &survey
}

func causeOf(err error) string {
	if fault.KindOf(err) == fault.Timeout {
		return "No reply came in time."
	}
	return err.Error()
}

func storeDown(store, effect string, err error) health.Problem {
	return health.Problem{
		Severity: health.Critical, Kind: health.StoreDown, Subject: store, Summary: store + " does not answer. " + effect,
		Cause: causeOf(err), Remedy: "Check that it runs, and that the nodes can reach it.",
	}
}

// awaitLeader outlasts the election that follows a start.
func (n *node) awaitLeader(ctx context.Context, role cluster.Role) error {
	for {
		if _, err := n.cluster.Leader(ctx, role); err == nil {
			return nil
		}
		if wake.Sleep(ctx, rolePause) != nil {
			return ctx.Err()
		}
	}
}

func (n *node) examineRole(ctx context.Context, role cluster.Role) (_ *health.Findings, err error) {
	var found health.Findings
	if n.directory == nil || role == cluster.Coordinator && n.config.has(role) {
		found, err = n.examineHere(ctx, role)
	} else {
		err = n.directory.ask(ctx, role, func(name string) (again bool, err error) {
			found, err = n.examineAt(ctx, name, role)
			return errors.Is(err, wire.ErrUnreachable), err
		})
	}
	if err != nil {
		return nil, err
	}
	return &found, nil
}

func (n *node) examineNodes(ctx context.Context, members []cluster.Member) []health.Findings {
	names := []string{n.name}
	for _, member := range members {
		if member.Name != n.name && n.directory != nil {
			names = append(names, member.Name)
		}
	}
	all := make([]health.Findings, len(names))
	var asking errgroup.Group
	asking.SetLimit(nodesAtOnce)
	for i, name := range names {
		asking.Go(func() (err error) {
			if all[i], err = n.examineAt(ctx, name, cluster.Node); err != nil {
				all[i].Problems = append(all[i].Problems, health.Problem{
					Severity: health.Warning, Kind: health.NotAnswering, Subject: name, Summary: fmt.Sprintf("The node %s does not answer.", name),
					Cause: causeOf(err), Remedy: "Look at its log, or restart it.",
				})
			}
			return nil
		})
	}
	_ = asking.Wait() // none fails
	return all
}

func (n *node) examineAt(ctx context.Context, name string, role cluster.Role) (health.Findings, error) {
	if name == n.name {
		return n.examineHere(ctx, role)
	}
	return examineCall.Call(ctx, n.directory.peers.Peer(name), role)
}

func (n *node) examineHere(ctx context.Context, role cluster.Role) (found health.Findings, err error) {
	err = fault.Contain(func() (err error) {
		switch {
		case role == cluster.Node:
			found = health.Findings{Activity: n.meter.Activity(), Problems: append(n.diskProblems(), n.deepStorageProblems(ctx)...)}
		case role == cluster.Coordinator && n.coordinator != nil:
			found, err = n.coordinator.Examine(ctx)
		case role == cluster.Overlord && n.overlord != nil:
			found, err = n.overlord.Examine(ctx)
		default:
			err = fault.New(fault.Unavailable, "%s is no %s", n.name, role)
		}
		return err
	})
	return found, err
}

func (n *node) diskProblems() []health.Problem {
	free, size, err := headroom.Measure(n.config.Data)
	if err != nil {
		return []health.Problem{{
			Severity: health.Warning, Kind: health.DiskFull, Subject: n.name, Summary: fmt.Sprintf("The disk of %s cannot be read.", n.name),
			Cause: err.Error(), Remedy: "Check the folder that its --data names.",
		}}
	}
	return roomProblems(n.name, uint64(free), uint64(size))
}

func roomProblems(node string, free, size uint64) []health.Problem {
	if free >= min(lowDiskBytes, size/100*lowDiskPercent) {
		return nil
	}
	return []health.Problem{{
		Severity: health.Warning, Kind: health.DiskFull, Subject: node, Summary: fmt.Sprintf("The disk of %s is nearly full.", node),
		Cause:  fmt.Sprintf("%s of %s is free.", humanize.IBytes(free), humanize.IBytes(size)),
		Remedy: "Free some room where its --data is. Tasks, seals and large queries fail on a full disk.",
	}}
}

// deepStorageProblems is left to the overlords, which are few. A store that says that a file is missing is up.
func (n *node) deepStorageProblems(ctx context.Context) []health.Problem {
	if n.overlord == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	file, err := n.deepStorage.Open(ctx, "no-such-file")
	if err == nil {
		_ = file.Close() // nothing was written
	} else if !errors.Is(err, fs.ErrNotExist) {
		return []health.Problem{storeDown("Deep storage", "Tasks and seals wait until "+n.name+" reaches it.", err)}
	}
	return nil
}
