BEGIN TRANSACTION;
CREATE TABLE f3nb_blobs (
	id TEXT NOT NULL, 
	part INTEGER NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (id, part)
);
INSERT INTO "f3nb_blobs" VALUES('hold:377ecb8679df7247723171510c10992f',0,X'7B226174223A20313735313332383032373030303030302C2022626C6F6273223A205B223233386364663861353039313763363164346234663563666433376533366233222C20223337376563623836373964663732343737323331373135313063313039393266222C20223533613361663365343864313662396563386639343634643530393239343962222C20223634393966613663626630373431656232303930666132666463373237353465222C20223865326564343266346331633264336631303534346139633861376637386436222C20226236343736616538316262336430396163373936643539323230326638343866222C20226237666437356130303064626165656633316537323362613239373638313763222C20226332346530656638623366323334653335373137323138396139653831306165222C20226362613164353330306462633537316139373136663761636666623532383931222C20226432613432636662313165666264626638303936663633373862383831323935222C20226461393865613036303734636439313538653135613430616262626239333635222C20226562313964663634363739616635633430313863396262383335626665346362222C20226634656263306631323333653033323461623866343434623666316338616662225D7D');
CREATE TABLE f3nb_configs (
	digest TEXT NOT NULL, 
	node_ids TEXT NOT NULL, 
	json TEXT NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "f3nb_configs" VALUES('a47f6a559a5e9c1e6288d76e32e8ae16','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 3c773a2d52b6a52cbe3ce77a0f2d045b e40caa2d6c2951d7d3ae437d28554e25 614305858f1996636837c3b038762baf 951c990208a840b5cf1a0c89d6568f1e 74beb545338df9b6a10cef445a196d2e 67ed53016284869a13f41daf8fd20154','{
  "format": 1,
  "name": "rate",
  "id": "67ed53016284869a13f41daf8fd20154",
  "digest": "a47f6a559a5e9c1e6288d76e32e8ae16",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "3c773a2d52b6a52cbe3ce77a0f2d045b", "op": "column", "version": 1, "params": {"name": "clicked", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "e40caa2d6c2951d7d3ae437d28554e25", "op": "sum", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "3c773a2d52b6a52cbe3ce77a0f2d045b"]},
    {"id": "614305858f1996636837c3b038762baf", "op": "constant", "version": 1, "params": {"type": "float", "value": 1.0}},
    {"id": "951c990208a840b5cf1a0c89d6568f1e", "op": "count", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2"]},
    {"id": "74beb545338df9b6a10cef445a196d2e", "op": "add", "version": 1, "inputs": ["614305858f1996636837c3b038762baf", "951c990208a840b5cf1a0c89d6568f1e"]},
    {"id": "67ed53016284869a13f41daf8fd20154", "op": "divide", "version": 1, "inputs": ["e40caa2d6c2951d7d3ae437d28554e25", "74beb545338df9b6a10cef445a196d2e"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('cdffb53ecf94ded182729b464d602e81','0f3a9bc5e3f9cb2d78d419e6d8e3e9b2 2813daaa7759d91ab1ea4417938bed59 c051d68d2b29baca8f53d71e7ed2864d 116e1b68c96d49a6bda80c99a71c5552 4801109b07cbbbe14643ece9a9f9082a 95711c83d1597c00a0ec0fe1d8f5f003 df76c073f60e10acebf0c32d3306c696','{
  "format": 1,
  "name": "shop",
  "id": "df76c073f60e10acebf0c32d3306c696",
  "digest": "cdffb53ecf94ded182729b464d602e81",
  "nodes": [
    {"id": "0f3a9bc5e3f9cb2d78d419e6d8e3e9b2", "op": "table", "version": 1, "params": {"source": "ads", "key": ["ad"], "time": "ts"}},
    {"id": "2813daaa7759d91ab1ea4417938bed59", "op": "column", "version": 1, "params": {"name": "ad", "type": "int"}, "inputs": ["0f3a9bc5e3f9cb2d78d419e6d8e3e9b2"]},
    {"id": "c051d68d2b29baca8f53d71e7ed2864d", "op": "request", "version": 1, "params": {"name": "ad", "type": "int"}},
    {"id": "116e1b68c96d49a6bda80c99a71c5552", "op": "by", "version": 1, "inputs": ["0f3a9bc5e3f9cb2d78d419e6d8e3e9b2", "2813daaa7759d91ab1ea4417938bed59", "c051d68d2b29baca8f53d71e7ed2864d"]},
    {"id": "4801109b07cbbbe14643ece9a9f9082a", "op": "row", "version": 1, "inputs": ["116e1b68c96d49a6bda80c99a71c5552"]},
    {"id": "95711c83d1597c00a0ec0fe1d8f5f003", "op": "column", "version": 1, "params": {"name": "shop", "type": "str"}, "inputs": ["0f3a9bc5e3f9cb2d78d419e6d8e3e9b2"]},
    {"id": "df76c073f60e10acebf0c32d3306c696", "op": "lookup", "version": 1, "inputs": ["4801109b07cbbbe14643ece9a9f9082a", "95711c83d1597c00a0ec0fe1d8f5f003"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('7ba9792d8f8218c3ee4692a5d72a2ce6','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 13efd43c1c79f4f43370d5b0c05e6525 c37b70f9b658ab8c8034615ab5dd8faf','{
  "format": 1,
  "name": "ad",
  "id": "c37b70f9b658ab8c8034615ab5dd8faf",
  "digest": "7ba9792d8f8218c3ee4692a5d72a2ce6",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "13efd43c1c79f4f43370d5b0c05e6525", "op": "column", "version": 1, "params": {"name": "ad", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "c37b70f9b658ab8c8034615ab5dd8faf", "op": "last", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "13efd43c1c79f4f43370d5b0c05e6525"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('10e5cda11ed0616eae30f2268c9afbe8','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 3c773a2d52b6a52cbe3ce77a0f2d045b e40caa2d6c2951d7d3ae437d28554e25 4e52aa7ac49656a5379c5504fe7752e2 951c990208a840b5cf1a0c89d6568f1e ea0bf9f61b08cd67a035034398a9a439 f1659801c9719dc560ddbb6373222977','{
  "format": 1,
  "name": "rate",
  "id": "f1659801c9719dc560ddbb6373222977",
  "digest": "10e5cda11ed0616eae30f2268c9afbe8",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "3c773a2d52b6a52cbe3ce77a0f2d045b", "op": "column", "version": 1, "params": {"name": "clicked", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "e40caa2d6c2951d7d3ae437d28554e25", "op": "sum", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "3c773a2d52b6a52cbe3ce77a0f2d045b"]},
    {"id": "4e52aa7ac49656a5379c5504fe7752e2", "op": "constant", "version": 1, "params": {"type": "float", "value": 1.001}},
    {"id": "951c990208a840b5cf1a0c89d6568f1e", "op": "count", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2"]},
    {"id": "ea0bf9f61b08cd67a035034398a9a439", "op": "add", "version": 1, "inputs": ["4e52aa7ac49656a5379c5504fe7752e2", "951c990208a840b5cf1a0c89d6568f1e"]},
    {"id": "f1659801c9719dc560ddbb6373222977", "op": "divide", "version": 1, "inputs": ["e40caa2d6c2951d7d3ae437d28554e25", "ea0bf9f61b08cd67a035034398a9a439"]}
  ]
}
');
CREATE TABLE f3nb_live_nodes (
	id TEXT NOT NULL, 
	uses INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_live_nodes" VALUES('f204049f5854e360d0d78bbc5cb1eca0',2);
INSERT INTO "f3nb_live_nodes" VALUES('e680d48431206ec935566bb2e4f4fa5d',2);
INSERT INTO "f3nb_live_nodes" VALUES('bd39968d0174abfb890572e09939ce3f',2);
INSERT INTO "f3nb_live_nodes" VALUES('7da1907293c9cf4803892dc6a2388163',2);
INSERT INTO "f3nb_live_nodes" VALUES('57d7f9fa992215445c500d1f1cc012e2',2);
INSERT INTO "f3nb_live_nodes" VALUES('0f3a9bc5e3f9cb2d78d419e6d8e3e9b2',1);
INSERT INTO "f3nb_live_nodes" VALUES('2813daaa7759d91ab1ea4417938bed59',1);
INSERT INTO "f3nb_live_nodes" VALUES('c051d68d2b29baca8f53d71e7ed2864d',1);
INSERT INTO "f3nb_live_nodes" VALUES('116e1b68c96d49a6bda80c99a71c5552',1);
INSERT INTO "f3nb_live_nodes" VALUES('4801109b07cbbbe14643ece9a9f9082a',1);
INSERT INTO "f3nb_live_nodes" VALUES('95711c83d1597c00a0ec0fe1d8f5f003',1);
INSERT INTO "f3nb_live_nodes" VALUES('df76c073f60e10acebf0c32d3306c696',1);
INSERT INTO "f3nb_live_nodes" VALUES('13efd43c1c79f4f43370d5b0c05e6525',1);
INSERT INTO "f3nb_live_nodes" VALUES('c37b70f9b658ab8c8034615ab5dd8faf',1);
INSERT INTO "f3nb_live_nodes" VALUES('3c773a2d52b6a52cbe3ce77a0f2d045b',1);
INSERT INTO "f3nb_live_nodes" VALUES('e40caa2d6c2951d7d3ae437d28554e25',1);
INSERT INTO "f3nb_live_nodes" VALUES('4e52aa7ac49656a5379c5504fe7752e2',1);
INSERT INTO "f3nb_live_nodes" VALUES('951c990208a840b5cf1a0c89d6568f1e',1);
INSERT INTO "f3nb_live_nodes" VALUES('ea0bf9f61b08cd67a035034398a9a439',1);
INSERT INTO "f3nb_live_nodes" VALUES('f1659801c9719dc560ddbb6373222977',1);
CREATE TABLE f3nb_model_features (
	model TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	feature TEXT NOT NULL, 
	PRIMARY KEY (model, position), 
	FOREIGN KEY(model) REFERENCES f3nb_models (name)
);
INSERT INTO "f3nb_model_features" VALUES('words',0,'shop');
INSERT INTO "f3nb_model_features" VALUES('words',1,'rate');
INSERT INTO "f3nb_model_features" VALUES('words',2,'ad');
INSERT INTO "f3nb_model_features" VALUES('ranks',0,'shop');
INSERT INTO "f3nb_model_features" VALUES('ranks',1,'rate');
INSERT INTO "f3nb_model_features" VALUES('ranks',2,'ad');
INSERT INTO "f3nb_model_features" VALUES('json',0,'rate');
INSERT INTO "f3nb_model_features" VALUES('pairs',0,'rate');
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
INSERT INTO "f3nb_models" VALUES('words','lightgbm','e9e5582d6e60f8da5a8f688cdb3ddd74','classification','{"loss": 0.005, "calibration": 0.05}','ads','a3b6a23f321aefd1e75db09802b86c25',1751328014000000);
INSERT INTO "f3nb_models" VALUES('ranks','xgboost','cec358ac24e2d6902379b09059b71dc3','ranking','{"loss": 0.005, "calibration": 0.05}','ads','4d50a8b5a0c73e999f07bb815b5e56e0',1751328017000000);
INSERT INTO "f3nb_models" VALUES('json','xgboost','a1688f528a0377155b52300ef368fb86','classification','{"loss": 0.005, "calibration": 0.05}','ads','4d50a8b5a0c73e999f07bb815b5e56e0',1751328020000000);
INSERT INTO "f3nb_models" VALUES('pairs','onnx','d798805de19cdea7d4fde70a7d5241ab','classification','{"loss": 0.005, "calibration": 0.05}','ads','4d50a8b5a0c73e999f07bb815b5e56e0',1751328023000000);
CREATE TABLE f3nb_registry (
	id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	settings TEXT NOT NULL, 
	default_sample TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_registry" VALUES(1,16,'{}','4c882240264a006ba553236747d37eee');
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
INSERT INTO "f3nb_releases" VALUES(1,'rate','67ed53016284869a13f41daf8fd20154','float','standard','superseded','Release 4 went live.','ads','a47f6a559a5e9c1e6288d76e32e8ae16','4c882240264a006ba553236747d37eee',1000,1750728003000000,1751328003000000,NULL,NULL,1751328005000000,NULL,NULL,'[]');
INSERT INTO "f3nb_releases" VALUES(2,'shop','df76c073f60e10acebf0c32d3306c696','str','standard','live','','ads','cdffb53ecf94ded182729b464d602e81','4c882240264a006ba553236747d37eee',1000,1750728006000000,1751328006000000,NULL,NULL,1751328008000000,NULL,NULL,'[]');
INSERT INTO "f3nb_releases" VALUES(3,'ad','c37b70f9b658ab8c8034615ab5dd8faf','int','standard','live','','ads','7ba9792d8f8218c3ee4692a5d72a2ce6','4c882240264a006ba553236747d37eee',1000,1750728009000000,1751328009000000,NULL,NULL,1751328011000000,NULL,NULL,'[]');
INSERT INTO "f3nb_releases" VALUES(4,'rate','f1659801c9719dc560ddbb6373222977','float','model','live','','ads','10e5cda11ed0616eae30f2268c9afbe8','4c882240264a006ba553236747d37eee',1000,1750728024000000,1751328024000000,NULL,NULL,1751328026000000,1,NULL,'[]');
CREATE TABLE f3nb_samples (
	id TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_samples" VALUES('605bc99abb8cb5fbd011f9a753cbe55e');
INSERT INTO "f3nb_samples" VALUES('4c882240264a006ba553236747d37eee');
INSERT INTO "f3nb_samples" VALUES('a3b6a23f321aefd1e75db09802b86c25');
INSERT INTO "f3nb_samples" VALUES('4d50a8b5a0c73e999f07bb815b5e56e0');
INSERT INTO "f3nb_samples" VALUES('377ecb8679df7247723171510c10992f');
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
INSERT INTO "f3nb_transitions" VALUES(1,1,1751328003000000,'queued','ads','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(2,1,1751328004000000,'validating','test','',NULL);
INSERT INTO "f3nb_transitions" VALUES(3,1,1751328005000000,'live','test','','[]');
INSERT INTO "f3nb_transitions" VALUES(4,2,1751328006000000,'queued','ads','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(5,2,1751328007000000,'validating','test','',NULL);
INSERT INTO "f3nb_transitions" VALUES(6,2,1751328008000000,'live','test','','[]');
INSERT INTO "f3nb_transitions" VALUES(7,3,1751328009000000,'queued','ads','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(8,3,1751328010000000,'validating','test','',NULL);
INSERT INTO "f3nb_transitions" VALUES(9,3,1751328011000000,'live','test','','[]');
INSERT INTO "f3nb_transitions" VALUES(10,4,1751328024000000,'queued','ads','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(11,4,1751328025000000,'validating','test','',NULL);
INSERT INTO "f3nb_transitions" VALUES(12,1,1751328026000000,'superseded','test','Release 4 went live.',NULL);
INSERT INTO "f3nb_transitions" VALUES(13,4,1751328026000000,'live','test','','[]');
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
CREATE TRIGGER f3nb_no_update BEFORE update ON f3nb_transitions FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'The history is append-only.'); END;
CREATE TRIGGER f3nb_no_delete BEFORE delete ON f3nb_transitions FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'The history is append-only.'); END;
CREATE INDEX f3nb_models_by_feature ON f3nb_model_features (feature);
CREATE TRIGGER f3nb_no_replace BEFORE INSERT ON f3nb_transitions WHEN EXISTS (SELECT 1 FROM f3nb_transitions WHERE id = NEW.id) BEGIN SELECT RAISE(ABORT, 'The history is append-only.'); END;
COMMIT;
