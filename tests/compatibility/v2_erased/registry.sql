BEGIN TRANSACTION;
CREATE TABLE f3nb_blobs (
	id TEXT NOT NULL, 
	part INTEGER NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (id, part)
);
INSERT INTO "f3nb_blobs" VALUES('next:72afcef0ca3f297928013e34703f5ced',0,X'3132356563353962313533316330666163343761306332666264633764316139');
INSERT INTO "f3nb_blobs" VALUES('next:125ec59b1531c0fac47a0c2fbdc7d1a9',0,X'6162633831343837303830353964336636656362386539646130653963326132');
CREATE TABLE f3nb_configs (
	digest TEXT NOT NULL, 
	node_ids TEXT NOT NULL, 
	json TEXT NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "f3nb_configs" VALUES('9f10164c1baf10b71f204b0e67d6b2d8','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 3c773a2d52b6a52cbe3ce77a0f2d045b ca72c4c166f50d9ec37e79b399447fd4','{
  "format": 1,
  "name": "rate",
  "id": "ca72c4c166f50d9ec37e79b399447fd4",
  "digest": "9f10164c1baf10b71f204b0e67d6b2d8",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "3c773a2d52b6a52cbe3ce77a0f2d045b", "op": "column", "version": 1, "params": {"name": "clicked", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "ca72c4c166f50d9ec37e79b399447fd4", "op": "mean", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "3c773a2d52b6a52cbe3ce77a0f2d045b"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('7a53516a363f2b17f37233cba85e3bd7','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 ddfcd1440ba3747b604c51836193e9cf c866202cd4a83336cd7037fd79c361c1','{
  "format": 2,
  "name": "taste",
  "id": "c866202cd4a83336cd7037fd79c361c1",
  "digest": "7a53516a363f2b17f37233cba85e3bd7",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "ddfcd1440ba3747b604c51836193e9cf", "op": "column", "version": 1, "params": {"name": "vector", "type": "vector"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "c866202cd4a83336cd7037fd79c361c1", "op": "vector_mean", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "ddfcd1440ba3747b604c51836193e9cf"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('b7c3c0824e2987483f97e312514ec8a9','2b53ba5304c6799e022163994a1343c3 0fba0f977713927f099d46dffa1a8296 bd39968d0174abfb890572e09939ce3f e392ad176015627b80fde7cce6ce7d86 eb370f2aa4b8f71deefb557c6dc79441 17db7415af143c87fe768226b437ae32 09627e9f75552855ae22d24fc5166329','{
  "format": 1,
  "name": "plan",
  "id": "09627e9f75552855ae22d24fc5166329",
  "digest": "b7c3c0824e2987483f97e312514ec8a9",
  "nodes": [
    {"id": "2b53ba5304c6799e022163994a1343c3", "op": "table", "version": 1, "params": {"source": "users", "key": ["user"]}},
    {"id": "0fba0f977713927f099d46dffa1a8296", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["2b53ba5304c6799e022163994a1343c3"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "e392ad176015627b80fde7cce6ce7d86", "op": "by", "version": 1, "inputs": ["2b53ba5304c6799e022163994a1343c3", "0fba0f977713927f099d46dffa1a8296", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "eb370f2aa4b8f71deefb557c6dc79441", "op": "row", "version": 1, "inputs": ["e392ad176015627b80fde7cce6ce7d86"]},
    {"id": "17db7415af143c87fe768226b437ae32", "op": "column", "version": 1, "params": {"name": "plan.name", "type": "str"}, "inputs": ["2b53ba5304c6799e022163994a1343c3"]},
    {"id": "09627e9f75552855ae22d24fc5166329", "op": "lookup", "version": 1, "inputs": ["eb370f2aa4b8f71deefb557c6dc79441", "17db7415af143c87fe768226b437ae32"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('9488c72a81980557edbcf87809795dbd','2b53ba5304c6799e022163994a1343c3 0fba0f977713927f099d46dffa1a8296 bd39968d0174abfb890572e09939ce3f e392ad176015627b80fde7cce6ce7d86 eb370f2aa4b8f71deefb557c6dc79441 1f4e12726194f051eb036ceb2e7cdce1 9d9e1cd6f82d327791bb895f49de9bc4','{
  "format": 2,
  "name": "tags",
  "id": "9d9e1cd6f82d327791bb895f49de9bc4",
  "digest": "9488c72a81980557edbcf87809795dbd",
  "nodes": [
    {"id": "2b53ba5304c6799e022163994a1343c3", "op": "table", "version": 1, "params": {"source": "users", "key": ["user"]}},
    {"id": "0fba0f977713927f099d46dffa1a8296", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["2b53ba5304c6799e022163994a1343c3"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "e392ad176015627b80fde7cce6ce7d86", "op": "by", "version": 1, "inputs": ["2b53ba5304c6799e022163994a1343c3", "0fba0f977713927f099d46dffa1a8296", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "eb370f2aa4b8f71deefb557c6dc79441", "op": "row", "version": 1, "inputs": ["e392ad176015627b80fde7cce6ce7d86"]},
    {"id": "1f4e12726194f051eb036ceb2e7cdce1", "op": "column", "version": 1, "params": {"name": "tags", "type": "list[str]"}, "inputs": ["2b53ba5304c6799e022163994a1343c3"]},
    {"id": "9d9e1cd6f82d327791bb895f49de9bc4", "op": "lookup", "version": 1, "inputs": ["eb370f2aa4b8f71deefb557c6dc79441", "1f4e12726194f051eb036ceb2e7cdce1"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('f1fef5aa93f6bfa9f1de34a272f49538','2b53ba5304c6799e022163994a1343c3 0fba0f977713927f099d46dffa1a8296 bd39968d0174abfb890572e09939ce3f e392ad176015627b80fde7cce6ce7d86 eb370f2aa4b8f71deefb557c6dc79441 e052a76279314f3fec394ac6352c939a da057598b40c603f201561b99ba70249','{
  "format": 1,
  "name": "new",
  "id": "da057598b40c603f201561b99ba70249",
  "digest": "f1fef5aa93f6bfa9f1de34a272f49538",
  "nodes": [
    {"id": "2b53ba5304c6799e022163994a1343c3", "op": "table", "version": 1, "params": {"source": "users", "key": ["user"]}},
    {"id": "0fba0f977713927f099d46dffa1a8296", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["2b53ba5304c6799e022163994a1343c3"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "e392ad176015627b80fde7cce6ce7d86", "op": "by", "version": 1, "inputs": ["2b53ba5304c6799e022163994a1343c3", "0fba0f977713927f099d46dffa1a8296", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "eb370f2aa4b8f71deefb557c6dc79441", "op": "row", "version": 1, "inputs": ["e392ad176015627b80fde7cce6ce7d86"]},
    {"id": "e052a76279314f3fec394ac6352c939a", "op": "column", "version": 1, "params": {"name": "new", "type": "bool"}, "inputs": ["2b53ba5304c6799e022163994a1343c3"]},
    {"id": "da057598b40c603f201561b99ba70249", "op": "lookup", "version": 1, "inputs": ["eb370f2aa4b8f71deefb557c6dc79441", "e052a76279314f3fec394ac6352c939a"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('22a67f312702bb40ad251695bc7d2d2c','2b53ba5304c6799e022163994a1343c3 0fba0f977713927f099d46dffa1a8296 bd39968d0174abfb890572e09939ce3f e392ad176015627b80fde7cce6ce7d86 eb370f2aa4b8f71deefb557c6dc79441 a2c89fd2f10343c5836a8934f5eb2778 5b2496ac315a244584c4a45efad010de 614305858f1996636837c3b038762baf 55f9146abb0e8c48b063df6a9a262e89','{
  "format": 1,
  "name": "wrong",
  "id": "55f9146abb0e8c48b063df6a9a262e89",
  "digest": "22a67f312702bb40ad251695bc7d2d2c",
  "nodes": [
    {"id": "2b53ba5304c6799e022163994a1343c3", "op": "table", "version": 1, "params": {"source": "users", "key": ["user"]}},
    {"id": "0fba0f977713927f099d46dffa1a8296", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["2b53ba5304c6799e022163994a1343c3"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "e392ad176015627b80fde7cce6ce7d86", "op": "by", "version": 1, "inputs": ["2b53ba5304c6799e022163994a1343c3", "0fba0f977713927f099d46dffa1a8296", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "eb370f2aa4b8f71deefb557c6dc79441", "op": "row", "version": 1, "inputs": ["e392ad176015627b80fde7cce6ce7d86"]},
    {"id": "a2c89fd2f10343c5836a8934f5eb2778", "op": "column", "version": 1, "params": {"name": "plan.name", "type": "float"}, "inputs": ["2b53ba5304c6799e022163994a1343c3"]},
    {"id": "5b2496ac315a244584c4a45efad010de", "op": "lookup", "version": 1, "inputs": ["eb370f2aa4b8f71deefb557c6dc79441", "a2c89fd2f10343c5836a8934f5eb2778"]},
    {"id": "614305858f1996636837c3b038762baf", "op": "constant", "version": 1, "params": {"type": "float", "value": 1.0}},
    {"id": "55f9146abb0e8c48b063df6a9a262e89", "op": "add", "version": 1, "inputs": ["5b2496ac315a244584c4a45efad010de", "614305858f1996636837c3b038762baf"]}
  ]
}
');
CREATE TABLE f3nb_live_nodes (
	id TEXT NOT NULL, 
	uses INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_live_nodes" VALUES('3c773a2d52b6a52cbe3ce77a0f2d045b',1);
INSERT INTO "f3nb_live_nodes" VALUES('ca72c4c166f50d9ec37e79b399447fd4',1);
INSERT INTO "f3nb_live_nodes" VALUES('57d7f9fa992215445c500d1f1cc012e2',2);
INSERT INTO "f3nb_live_nodes" VALUES('7da1907293c9cf4803892dc6a2388163',2);
INSERT INTO "f3nb_live_nodes" VALUES('e680d48431206ec935566bb2e4f4fa5d',2);
INSERT INTO "f3nb_live_nodes" VALUES('f204049f5854e360d0d78bbc5cb1eca0',2);
INSERT INTO "f3nb_live_nodes" VALUES('ddfcd1440ba3747b604c51836193e9cf',1);
INSERT INTO "f3nb_live_nodes" VALUES('c866202cd4a83336cd7037fd79c361c1',1);
INSERT INTO "f3nb_live_nodes" VALUES('17db7415af143c87fe768226b437ae32',1);
INSERT INTO "f3nb_live_nodes" VALUES('09627e9f75552855ae22d24fc5166329',1);
INSERT INTO "f3nb_live_nodes" VALUES('1f4e12726194f051eb036ceb2e7cdce1',1);
INSERT INTO "f3nb_live_nodes" VALUES('9d9e1cd6f82d327791bb895f49de9bc4',1);
INSERT INTO "f3nb_live_nodes" VALUES('0fba0f977713927f099d46dffa1a8296',3);
INSERT INTO "f3nb_live_nodes" VALUES('2b53ba5304c6799e022163994a1343c3',3);
INSERT INTO "f3nb_live_nodes" VALUES('bd39968d0174abfb890572e09939ce3f',5);
INSERT INTO "f3nb_live_nodes" VALUES('e392ad176015627b80fde7cce6ce7d86',3);
INSERT INTO "f3nb_live_nodes" VALUES('eb370f2aa4b8f71deefb557c6dc79441',3);
INSERT INTO "f3nb_live_nodes" VALUES('e052a76279314f3fec394ac6352c939a',1);
INSERT INTO "f3nb_live_nodes" VALUES('da057598b40c603f201561b99ba70249',1);
CREATE TABLE f3nb_model_features (
	model TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	feature TEXT NOT NULL, 
	PRIMARY KEY (model, position), 
	FOREIGN KEY(model) REFERENCES f3nb_models (name)
);
INSERT INTO "f3nb_model_features" VALUES('vectors',0,'rate');
INSERT INTO "f3nb_model_features" VALUES('vectors',1,'taste');
INSERT INTO "f3nb_model_features" VALUES('missing',0,'rate');
INSERT INTO "f3nb_model_features" VALUES('by_time',0,'rate');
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
INSERT INTO "f3nb_models" VALUES('vectors','skops','8c7be6e582e87f2de14832e9400428ee','classification','{"loss": 0.005, "calibration": 0.05}','ads','abc8148708059d3f6ecb8e9da0e9c2a2',1799085652199849);
INSERT INTO "f3nb_models" VALUES('missing','xgboost','f9761cab9d6227d0ce1dc9ebc4d7afd5','regression','{"loss": 0.005, "calibration": 0.05}','ads','abc8148708059d3f6ecb8e9da0e9c2a2',1799085652289397);
INSERT INTO "f3nb_models" VALUES('by_time','lightgbm','00d8b67238543640fd5947a5246bf97b','ranking','{"loss": 0.005, "calibration": 0.05}','ads','abc8148708059d3f6ecb8e9da0e9c2a2',1799085652348265);
CREATE TABLE f3nb_registry (
	id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	settings TEXT NOT NULL, 
	default_sample TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_registry" VALUES(1,23,'{}','abc8148708059d3f6ecb8e9da0e9c2a2');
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
	checks TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(digest) REFERENCES f3nb_configs (digest), 
	FOREIGN KEY(sample) REFERENCES f3nb_samples (id)
);
INSERT INTO "f3nb_releases" VALUES(1,'rate','ca72c4c166f50d9ec37e79b399447fd4','float','standard','live','','ads','9f10164c1baf10b71f204b0e67d6b2d8','abc8148708059d3f6ecb8e9da0e9c2a2',0,1799085647899689,1799085647899689,NULL,NULL,1799085650148880,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "0 of 7 nodes already run in production; this adds 7, at a cost of 54 of the 100,000 allowed.", "figures": {"nodes": 7, "new_nodes": 7, "added_cost": 54, "cost_alone": 54, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 96 requests.", "figures": {"rows": 96}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.0}}, {"name": "leakage", "status": "pass", "message": "Its rank agreement with ''clicked'' is 0.357.", "figures": {"label_agreement": 0.35664335664335667}}]');
INSERT INTO "f3nb_releases" VALUES(2,'taste','c866202cd4a83336cd7037fd79c361c1','list[float]','standard','live','','ads','7a53516a363f2b17f37233cba85e3bd7','abc8148708059d3f6ecb8e9da0e9c2a2',0,1799085650155888,1799085650155888,NULL,NULL,1799085650208767,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 24 of the 100,000 allowed.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 24, "cost_alone": 68, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 96 requests.", "figures": {"rows": 96}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.0}}, {"name": "lists", "status": "pass", "message": "Its vectors have 2 numbers.", "figures": {"mean_length": 2.0, "max_length": 2, "empty_share": 0.0}}]');
INSERT INTO "f3nb_releases" VALUES(3,'plan','09627e9f75552855ae22d24fc5166329','str','standard','live','','ads','b7c3c0824e2987483f97e312514ec8a9','abc8148708059d3f6ecb8e9da0e9c2a2',0,1799085650215543,1799085650215543,NULL,NULL,1799085650263354,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "1 of 7 nodes already run in production; this adds 6, at a cost of 34 of the 100,000 allowed.", "figures": {"nodes": 7, "new_nodes": 6, "added_cost": 34, "cost_alone": 35, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 96 requests.", "figures": {"rows": 96}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "lookups", "status": "pass", "message": "The lookup in ''users'' finds a row for 100.0% of the sample.", "figures": {"hit_share": 1.0}}]');
INSERT INTO "f3nb_releases" VALUES(4,'tags','9d9e1cd6f82d327791bb895f49de9bc4','list[str]','standard','live','','ads','9488c72a81980557edbcf87809795dbd','abc8148708059d3f6ecb8e9da0e9c2a2',0,1799085650268190,1799085650268190,NULL,NULL,1799085650289875,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 2 of the 100,000 allowed.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 2, "cost_alone": 35, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 96 requests.", "figures": {"rows": 96}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "lookups", "status": "pass", "message": "The lookup in ''users'' finds a row for 100.0% of the sample.", "figures": {"hit_share": 1.0}}, {"name": "lists", "status": "pass", "message": "Its lists hold 1.0 values on average.", "figures": {"mean_length": 1.0, "max_length": 2, "empty_share": 0.3333333333333333}}]');
INSERT INTO "f3nb_releases" VALUES(5,'new','da057598b40c603f201561b99ba70249','bool','standard','live','','ads','f1fef5aa93f6bfa9f1de34a272f49538','abc8148708059d3f6ecb8e9da0e9c2a2',0,1799085650295171,1799085650295171,NULL,NULL,1799085650312327,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 2 of the 100,000 allowed.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 2, "cost_alone": 35, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 96 requests.", "figures": {"rows": 96}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "leakage", "status": "pass", "message": "Its rank agreement with ''clicked'' is 0.042.", "figures": {"label_agreement": 0.04195804195804187}}, {"name": "lookups", "status": "pass", "message": "The lookup in ''users'' finds a row for 100.0% of the sample.", "figures": {"hit_share": 1.0}}]');
INSERT INTO "f3nb_releases" VALUES(6,'wrong','55f9146abb0e8c48b063df6a9a262e89','float','standard','rejected','Column ''plan.name'' of source ''users'' has [erased] in row 0, which is text, where a number is needed. Convert the values, or declare the type that they have.','ads','22a67f312702bb40ad251695bc7d2d2c','abc8148708059d3f6ecb8e9da0e9c2a2',0,1799085650318251,1799085650318251,NULL,NULL,NULL,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 9 nodes link.", "figures": {"nodes": 9}}, {"name": "columns", "status": "fail", "message": "Column ''plan.name'' of source ''users'' has [erased] in row 0, which is text, where a number is needed. Convert the values, or declare the type that they have.", "figures": {}}]');
CREATE TABLE f3nb_samples (
	id TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_samples" VALUES('72afcef0ca3f297928013e34703f5ced');
INSERT INTO "f3nb_samples" VALUES('125ec59b1531c0fac47a0c2fbdc7d1a9');
INSERT INTO "f3nb_samples" VALUES('abc8148708059d3f6ecb8e9da0e9c2a2');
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
INSERT INTO "f3nb_transitions" VALUES(1,1,1799085647899689,'queued','ads','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(2,1,1799085647910125,'validating','ads@example.org (worker 21808)','',NULL);
INSERT INTO "f3nb_transitions" VALUES(3,1,1799085650148880,'live','ads@example.org (worker 21808)','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "0 of 7 nodes already run in production; this adds 7, at a cost of 54 of the 100,000 allowed.", "figures": {"nodes": 7, "new_nodes": 7, "added_cost": 54, "cost_alone": 54, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 96 requests.", "figures": {"rows": 96}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.0}}, {"name": "leakage", "status": "pass", "message": "Its rank agreement with ''clicked'' is 0.357.", "figures": {"label_agreement": 0.35664335664335667}}]');
INSERT INTO "f3nb_transitions" VALUES(4,2,1799085650155888,'queued','ads','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(5,2,1799085650159025,'validating','ads@example.org (worker 21808)','',NULL);
INSERT INTO "f3nb_transitions" VALUES(6,2,1799085650208767,'live','ads@example.org (worker 21808)','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 24 of the 100,000 allowed.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 24, "cost_alone": 68, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 96 requests.", "figures": {"rows": 96}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.0}}, {"name": "lists", "status": "pass", "message": "Its vectors have 2 numbers.", "figures": {"mean_length": 2.0, "max_length": 2, "empty_share": 0.0}}]');
INSERT INTO "f3nb_transitions" VALUES(7,3,1799085650215543,'queued','ads','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(8,3,1799085650219178,'validating','ads@example.org (worker 21808)','',NULL);
INSERT INTO "f3nb_transitions" VALUES(9,3,1799085650263354,'live','ads@example.org (worker 21808)','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "1 of 7 nodes already run in production; this adds 6, at a cost of 34 of the 100,000 allowed.", "figures": {"nodes": 7, "new_nodes": 6, "added_cost": 34, "cost_alone": 35, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 96 requests.", "figures": {"rows": 96}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "lookups", "status": "pass", "message": "The lookup in ''users'' finds a row for 100.0% of the sample.", "figures": {"hit_share": 1.0}}]');
INSERT INTO "f3nb_transitions" VALUES(10,4,1799085650268190,'queued','ads','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(11,4,1799085650275056,'validating','ads@example.org (worker 21808)','',NULL);
INSERT INTO "f3nb_transitions" VALUES(12,4,1799085650289875,'live','ads@example.org (worker 21808)','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 2 of the 100,000 allowed.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 2, "cost_alone": 35, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 96 requests.", "figures": {"rows": 96}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "lookups", "status": "pass", "message": "The lookup in ''users'' finds a row for 100.0% of the sample.", "figures": {"hit_share": 1.0}}, {"name": "lists", "status": "pass", "message": "Its lists hold 1.0 values on average.", "figures": {"mean_length": 1.0, "max_length": 2, "empty_share": 0.3333333333333333}}]');
INSERT INTO "f3nb_transitions" VALUES(13,5,1799085650295171,'queued','ads','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(14,5,1799085650298495,'validating','ads@example.org (worker 21808)','',NULL);
INSERT INTO "f3nb_transitions" VALUES(15,5,1799085650312327,'live','ads@example.org (worker 21808)','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 2 of the 100,000 allowed.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 2, "cost_alone": 35, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 96 requests.", "figures": {"rows": 96}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "leakage", "status": "pass", "message": "Its rank agreement with ''clicked'' is 0.042.", "figures": {"label_agreement": 0.04195804195804187}}, {"name": "lookups", "status": "pass", "message": "The lookup in ''users'' finds a row for 100.0% of the sample.", "figures": {"hit_share": 1.0}}]');
INSERT INTO "f3nb_transitions" VALUES(16,6,1799085650318251,'queued','ads','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(17,6,1799085650321522,'validating','ads@example.org (worker 21808)','',NULL);
INSERT INTO "f3nb_transitions" VALUES(18,6,1799085650325400,'rejected','ads@example.org (worker 21808)','Column ''plan.name'' of source ''users'' has [erased] in row 0, which is text, where a number is needed. Convert the values, or declare the type that they have.','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 9 nodes link.", "figures": {"nodes": 9}}, {"name": "columns", "status": "fail", "message": "Column ''plan.name'' of source ''users'' has [erased] in row 0, which is text, where a number is needed. Convert the values, or declare the type that they have.", "figures": {}}]');
CREATE TABLE f3nb_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT f3nb_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "f3nb_version" VALUES('2');
CREATE INDEX f3nb_releases_by_feature ON f3nb_releases (feature, state);
CREATE INDEX f3nb_releases_in_order ON f3nb_releases (state, lane, place, id);
CREATE UNIQUE INDEX f3nb_one_live ON f3nb_releases (feature) WHERE state = 'live';
CREATE UNIQUE INDEX f3nb_one_unfinished ON f3nb_releases (feature) WHERE state IN ('queued', 'validating');
CREATE INDEX f3nb_transitions_by_release ON f3nb_transitions (release_id);
CREATE INDEX f3nb_models_by_feature ON f3nb_model_features (feature);
CREATE TRIGGER f3nb_no_delete BEFORE delete ON f3nb_transitions FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'The history is append-only.'); END;
CREATE TRIGGER f3nb_no_replace BEFORE INSERT ON f3nb_transitions WHEN EXISTS (SELECT 1 FROM f3nb_transitions WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'The history is append-only.'); END;
CREATE TRIGGER f3nb_no_update BEFORE update ON f3nb_transitions FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'The history is append-only.'); END;
COMMIT;
