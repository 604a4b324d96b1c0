BEGIN TRANSACTION;
CREATE TABLE f3nb_blobs (
	id TEXT NOT NULL, 
	part INTEGER NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (id, part)
);
CREATE TABLE f3nb_configs (
	digest TEXT NOT NULL, 
	node_ids TEXT NOT NULL, 
	json TEXT NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "f3nb_configs" VALUES('afef8edf1e1395ed099207f8f106d69b','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 ab3b37110baa98b26591127c619aef9c 71a8ffac1788973c7e56c969147454fc','{
  "format": 1,
  "name": "seen",
  "id": "71a8ffac1788973c7e56c969147454fc",
  "digest": "afef8edf1e1395ed099207f8f106d69b",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "ab3b37110baa98b26591127c619aef9c", "op": "window", "version": 1, "params": {"size": "1d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "71a8ffac1788973c7e56c969147454fc", "op": "count", "version": 1, "inputs": ["ab3b37110baa98b26591127c619aef9c"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('3f93ae7ef6ad1d35cfe17e07cb1807bb','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 e6962ae6b9401ee383696e5e67b108ae 842007ee19d57dedcab5177956f49aef','{
  "format": 1,
  "name": "seen",
  "id": "842007ee19d57dedcab5177956f49aef",
  "digest": "3f93ae7ef6ad1d35cfe17e07cb1807bb",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "e6962ae6b9401ee383696e5e67b108ae", "op": "window", "version": 1, "params": {"size": "3d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "842007ee19d57dedcab5177956f49aef", "op": "count", "version": 1, "inputs": ["e6962ae6b9401ee383696e5e67b108ae"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('93e045cdde2d12f5550a79372e21bc6b','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 983a2c89dfaba21b70b0e8568603b31a 3cf40139bacd6fdeb0e4c36ec29fcf88','{
  "format": 1,
  "name": "promoted",
  "id": "3cf40139bacd6fdeb0e4c36ec29fcf88",
  "digest": "93e045cdde2d12f5550a79372e21bc6b",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "983a2c89dfaba21b70b0e8568603b31a", "op": "window", "version": 1, "params": {"size": "5d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "3cf40139bacd6fdeb0e4c36ec29fcf88", "op": "count", "version": 1, "inputs": ["983a2c89dfaba21b70b0e8568603b31a"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('9c71d8021f4bc0fb433008f5e3eda19c','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 951c990208a840b5cf1a0c89d6568f1e','{
  "format": 1,
  "name": "waiting",
  "id": "951c990208a840b5cf1a0c89d6568f1e",
  "digest": "9c71d8021f4bc0fb433008f5e3eda19c",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "951c990208a840b5cf1a0c89d6568f1e", "op": "count", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2"]}
  ]
}
');
CREATE TABLE f3nb_live_nodes (
	id TEXT NOT NULL, 
	uses INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_live_nodes" VALUES('f204049f5854e360d0d78bbc5cb1eca0',1);
INSERT INTO "f3nb_live_nodes" VALUES('e680d48431206ec935566bb2e4f4fa5d',1);
INSERT INTO "f3nb_live_nodes" VALUES('bd39968d0174abfb890572e09939ce3f',1);
INSERT INTO "f3nb_live_nodes" VALUES('7da1907293c9cf4803892dc6a2388163',1);
INSERT INTO "f3nb_live_nodes" VALUES('ab3b37110baa98b26591127c619aef9c',1);
INSERT INTO "f3nb_live_nodes" VALUES('71a8ffac1788973c7e56c969147454fc',1);
CREATE TABLE f3nb_model_features (
	model TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	feature TEXT NOT NULL, 
	PRIMARY KEY (model, position), 
	FOREIGN KEY(model) REFERENCES f3nb_models (name)
);
CREATE TABLE f3nb_models (
	name TEXT NOT NULL, 
	format TEXT NOT NULL, 
	file TEXT NOT NULL, 
	task TEXT NOT NULL, 
	tolerances TEXT NOT NULL, 
	author TEXT NOT NULL, 
	holdout TEXT NOT NULL, 
	added_at BIGINT NOT NULL, 
	PRIMARY KEY (name), 
	FOREIGN KEY(holdout) REFERENCES f3nb_samples (id)
);
CREATE TABLE f3nb_registry (
	id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	settings TEXT NOT NULL, 
	default_sample TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_registry" VALUES(1,10,'{}','c75da895db8467b1a4f227815ae1412d');
CREATE TABLE f3nb_releases (
	id INTEGER NOT NULL, 
	feature TEXT NOT NULL, 
	computation TEXT NOT NULL, 
	type TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	author TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	sample TEXT NOT NULL, 
	priority INTEGER NOT NULL, 
	place BIGINT NOT NULL, 
	submitted_at BIGINT NOT NULL, 
	lease TEXT, 
	lease_ends BIGINT, 
	live_at BIGINT, 
	replaces INTEGER, 
	cell TEXT, 
	checks TEXT, shadow BOOLEAN CONSTRAINT f3nb_shadow_needs_newer_f3nb CHECK (NOT (shadow AND state = 'live')), 
	PRIMARY KEY (id), 
	FOREIGN KEY(digest) REFERENCES f3nb_configs (digest), 
	FOREIGN KEY(sample) REFERENCES f3nb_samples (id)
);
INSERT INTO "f3nb_releases" VALUES(1,'seen','71a8ffac1788973c7e56c969147454fc','float','standard','live','','author','afef8edf1e1395ed099207f8f106d69b','c75da895db8467b1a4f227815ae1412d',0,1799086238907408,1799086238907408,NULL,NULL,1799086242972259,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 6 nodes link.", "figures": {"nodes": 6}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "0 of 6 nodes already run in production; this adds 6, at a cost of 53 of the 100,000 allowed.", "figures": {"nodes": 6, "new_nodes": 6, "added_cost": 53, "cost_alone": 53, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.375}}]',NULL);
INSERT INTO "f3nb_releases" VALUES(2,'seen','842007ee19d57dedcab5177956f49aef','float','standard','shadow','','author','3f93ae7ef6ad1d35cfe17e07cb1807bb','c75da895db8467b1a4f227815ae1412d',0,1799086242999826,1799086242999826,NULL,NULL,NULL,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 6 nodes link.", "figures": {"nodes": 6}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "4 of 6 nodes already run in production; this adds 2, at a cost of 30 of the 100,000 allowed.", "figures": {"nodes": 6, "new_nodes": 2, "added_cost": 30, "cost_alone": 53, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]',1);
INSERT INTO "f3nb_releases" VALUES(3,'promoted','3cf40139bacd6fdeb0e4c36ec29fcf88','float','standard','queued','Promoted by author.','author','93e045cdde2d12f5550a79372e21bc6b','c75da895db8467b1a4f227815ae1412d',0,1799086243116200,1799086242999826,NULL,NULL,NULL,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 6 nodes link.", "figures": {"nodes": 6}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "4 of 6 nodes already run in production; this adds 2, at a cost of 30 of the 100,000 allowed.", "figures": {"nodes": 6, "new_nodes": 2, "added_cost": 30, "cost_alone": 53, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]',0);
INSERT INTO "f3nb_releases" VALUES(4,'waiting','951c990208a840b5cf1a0c89d6568f1e','float','standard','queued','','author','9c71d8021f4bc0fb433008f5e3eda19c','c75da895db8467b1a4f227815ae1412d',0,1799086243129093,1799086243129093,NULL,NULL,NULL,NULL,NULL,NULL,1);
CREATE TABLE f3nb_samples (
	id TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_samples" VALUES('c75da895db8467b1a4f227815ae1412d');
CREATE TABLE f3nb_transitions (
	id INTEGER NOT NULL, 
	release_id INTEGER NOT NULL, 
	at BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	checks TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(release_id) REFERENCES f3nb_releases (id)
);
INSERT INTO "f3nb_transitions" VALUES(1,1,1799086238907408,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(2,1,1799086238927478,'validating','author@host (worker 25848)','',NULL);
INSERT INTO "f3nb_transitions" VALUES(3,1,1799086242972259,'live','author@host (worker 25848)','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 6 nodes link.", "figures": {"nodes": 6}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "0 of 6 nodes already run in production; this adds 6, at a cost of 53 of the 100,000 allowed.", "figures": {"nodes": 6, "new_nodes": 6, "added_cost": 53, "cost_alone": 53, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.375}}]');
INSERT INTO "f3nb_transitions" VALUES(4,2,1799086242999826,'queued','author','Submitted as a shadow.',NULL);
INSERT INTO "f3nb_transitions" VALUES(5,3,1799086242999826,'queued','author','Submitted as a shadow.',NULL);
INSERT INTO "f3nb_transitions" VALUES(6,2,1799086243019365,'validating','author@host (worker 25848)','',NULL);
INSERT INTO "f3nb_transitions" VALUES(7,2,1799086243054461,'shadow','author@host (worker 25848)','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 6 nodes link.", "figures": {"nodes": 6}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "4 of 6 nodes already run in production; this adds 2, at a cost of 30 of the 100,000 allowed.", "figures": {"nodes": 6, "new_nodes": 2, "added_cost": 30, "cost_alone": 53, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]');
INSERT INTO "f3nb_transitions" VALUES(8,3,1799086243067338,'validating','author@host (worker 25848)','',NULL);
INSERT INTO "f3nb_transitions" VALUES(9,3,1799086243105593,'shadow','author@host (worker 25848)','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 6 nodes link.", "figures": {"nodes": 6}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "4 of 6 nodes already run in production; this adds 2, at a cost of 30 of the 100,000 allowed.", "figures": {"nodes": 6, "new_nodes": 2, "added_cost": 30, "cost_alone": 53, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]');
INSERT INTO "f3nb_transitions" VALUES(10,3,1799086243116200,'queued','author','Promoted by author.',NULL);
INSERT INTO "f3nb_transitions" VALUES(11,4,1799086243129093,'queued','author','Submitted as a shadow.',NULL);
CREATE TABLE f3nb_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT f3nb_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "f3nb_version" VALUES('3');
CREATE INDEX f3nb_releases_by_feature ON f3nb_releases (feature, state);
CREATE INDEX f3nb_releases_in_order ON f3nb_releases (state, lane, place, id);
CREATE UNIQUE INDEX f3nb_one_live ON f3nb_releases (feature) WHERE state = 'live';
CREATE UNIQUE INDEX f3nb_one_unfinished ON f3nb_releases (feature) WHERE state IN ('queued', 'validating');
CREATE INDEX f3nb_transitions_by_release ON f3nb_transitions (release_id);
CREATE TRIGGER f3nb_no_update BEFORE update ON f3nb_transitions FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'The history is append-only.'); END;
CREATE TRIGGER f3nb_no_delete BEFORE delete ON f3nb_transitions FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'The history is append-only.'); END;
CREATE INDEX f3nb_models_by_feature ON f3nb_model_features (feature);
CREATE TRIGGER f3nb_no_replace BEFORE INSERT ON f3nb_transitions WHEN EXISTS (SELECT 1 FROM f3nb_transitions WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'The history is append-only.'); END;
CREATE UNIQUE INDEX f3nb_one_shadow ON f3nb_releases (feature) WHERE state IN ('shadow', 'queued', 'validating') AND checks IS NOT NULL;
COMMIT;
