// Package replicas tests several qtag processes on one PostgreSQL, one state
// folder and one fake platform, while they and the database fail.
package replicas
