PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE ancestry (
	tag_id INTEGER NOT NULL,
	ancestor_id INTEGER NOT NULL,
	PRIMARY KEY (tag_id, ancestor_id)
)
 WITHOUT ROWID

;
INSERT INTO "ancestry" VALUES(1,1);
INSERT INTO "ancestry" VALUES(2,1);
INSERT INTO "ancestry" VALUES(2,2);
INSERT INTO "ancestry" VALUES(3,1);
INSERT INTO "ancestry" VALUES(3,2);
INSERT INTO "ancestry" VALUES(3,3);
INSERT INTO "ancestry" VALUES(4,1);
INSERT INTO "ancestry" VALUES(4,2);
INSERT INTO "ancestry" VALUES(4,4);
INSERT INTO "ancestry" VALUES(5,1);
INSERT INTO "ancestry" VALUES(5,5);
INSERT INTO "ancestry" VALUES(6,6);
INSERT INTO "ancestry" VALUES(7,6);
INSERT INTO "ancestry" VALUES(7,7);
INSERT INTO "ancestry" VALUES(8,8);
INSERT INTO "ancestry" VALUES(9,8);
INSERT INTO "ancestry" VALUES(9,9);
INSERT INTO "ancestry" VALUES(10,8);
INSERT INTO "ancestry" VALUES(10,10);
INSERT INTO "ancestry" VALUES(11,11);
INSERT INTO "ancestry" VALUES(12,12);
INSERT INTO "ancestry" VALUES(13,12);
INSERT INTO "ancestry" VALUES(13,13);
INSERT INTO "ancestry" VALUES(15,15);
INSERT INTO "ancestry" VALUES(16,15);
INSERT INTO "ancestry" VALUES(16,16);
CREATE TABLE decisions (
	photo_id INTEGER NOT NULL,
	tag_id INTEGER NOT NULL,
	yes BOOLEAN NOT NULL,
	made_ms INTEGER DEFAULT 0 NOT NULL,
	asked BOOLEAN DEFAULT 0 NOT NULL,
	PRIMARY KEY (photo_id, tag_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "decisions" VALUES(1,16,1,1798911065919,0);
INSERT INTO "decisions" VALUES(3,5,0,1798911065942,0);
INSERT INTO "decisions" VALUES(3,9,1,1798911065979,0);
CREATE TABLE file_keywords (
	photo_id INTEGER NOT NULL,
	tag_id INTEGER NOT NULL,
	in_sidecar BOOLEAN NOT NULL,
	PRIMARY KEY (photo_id, tag_id, in_sidecar),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "file_keywords" VALUES(1,13,1);
CREATE TABLE folders (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	root_id INTEGER NOT NULL,
	path TEXT NOT NULL,
	UNIQUE (root_id, path),
	FOREIGN KEY(root_id) REFERENCES roots (id) ON DELETE CASCADE
);
INSERT INTO "folders" VALUES(1,1,'2024/Rome');
INSERT INTO "folders" VALUES(3,1,'');
CREATE TABLE former_keys (
	"key" TEXT NOT NULL,
	tag_id INTEGER,
	PRIMARY KEY ("key"),
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE SET NULL
)
 WITHOUT ROWID

;
INSERT INTO "former_keys" VALUES('|blurry',NULL);
CREATE TABLE former_names (
	path TEXT NOT NULL,
	tag_id INTEGER,
	PRIMARY KEY (path),
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE SET NULL
)
 WITHOUT ROWID

;
INSERT INTO "former_names" VALUES('blurry',NULL);
INSERT INTO "former_names" VALUES('animals|dog',2);
INSERT INTO "former_names" VALUES('dog',2);
INSERT INTO "former_names" VALUES('animals|dog|labrador',3);
INSERT INTO "former_names" VALUES('animals|dog|poodle',4);
CREATE TABLE outdated_keywords (
	photo_id INTEGER NOT NULL,
	in_sidecar BOOLEAN NOT NULL,
	path TEXT NOT NULL,
	stand_in_id INTEGER,
	PRIMARY KEY (photo_id, in_sidecar, path),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE photos (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	folder_id INTEGER NOT NULL,
	name TEXT NOT NULL,
	name_order BLOB,
	missing BOOLEAN DEFAULT 0 NOT NULL,
	primary_id INTEGER,
	taken TEXT,
	size INTEGER NOT NULL,
	mtime_ns INTEGER NOT NULL,
	ctime_ns INTEGER DEFAULT 0 NOT NULL,
	added_ms INTEGER DEFAULT 0 NOT NULL,
	date TEXT GENERATED ALWAYS AS (coalesce(taken, strftime('%Y-%m-%dT%H:%M:%S', mtime_ns / 1000000000, 'unixepoch'))) STORED,
	sidecars TEXT,
	width INTEGER,
	height INTEGER,
	content TEXT NOT NULL,
	appearance BLOB,
	stamp_id INTEGER,
	FOREIGN KEY(folder_id) REFERENCES folders (id) ON DELETE CASCADE,
	FOREIGN KEY(primary_id) REFERENCES photos (id) ON DELETE SET NULL,
	FOREIGN KEY(stamp_id) REFERENCES stamps (id)
);
INSERT INTO "photos" VALUES(1,1,'a.jpg',X'61016A7067',0,NULL,'2024-05-17T14:03:09',1,0,0,0,NULL,4000,3000,'00000000000000000000000000000000',NULL,1);
INSERT INTO "photos" VALUES(2,1,'a.nef',X'61016E6566',0,1,'2024-05-17T14:03:09',1,0,0,0,NULL,NULL,NULL,'00000000000000000000000000000000',NULL,NULL);
INSERT INTO "photos" VALUES(3,3,'图片.jpg',X'E59BBEE78987016A7067',0,NULL,NULL,1,0,0,0,NULL,NULL,NULL,'00000000000000000000000000000000',NULL,NULL);
CREATE TABLE problems (
	id INTEGER NOT NULL,
	path TEXT NOT NULL,
	kind TEXT NOT NULL,
	cause TEXT NOT NULL,
	root_id INTEGER,
	photo_id INTEGER,
	size INTEGER,
	mtime_ns INTEGER,
	PRIMARY KEY (id),
	UNIQUE (path, kind),
	FOREIGN KEY(root_id) REFERENCES roots (id) ON DELETE CASCADE,
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE
);
CREATE TABLE reviews (
	photo_id INTEGER NOT NULL,
	tag_set_id INTEGER NOT NULL,
	made_ms INTEGER NOT NULL,
	PRIMARY KEY (photo_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(tag_set_id) REFERENCES tag_sets (id)
);
INSERT INTO "reviews" VALUES(3,1,1798911065980);
CREATE TABLE roots (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	path TEXT NOT NULL,
	volume TEXT,
	offline BOOLEAN DEFAULT 0 NOT NULL,
	picked BOOLEAN DEFAULT 0 NOT NULL
);
INSERT INTO "roots" VALUES(1,'/photos',NULL,0,0);
CREATE TABLE saved_searches (
	folded_name TEXT NOT NULL,
	name TEXT NOT NULL,
	"query" TEXT NOT NULL,
	PRIMARY KEY (folded_name)
);
INSERT INTO "saved_searches" VALUES('rex abroad','Rex abroad','Rex Trips date:2024');
CREATE TABLE settings (
	"key" TEXT NOT NULL,
	value TEXT NOT NULL,
	PRIMARY KEY ("key")
);
INSERT INTO "settings" VALUES('vocabulary','3117009896');
INSERT INTO "settings" VALUES('strictness','0.6');
INSERT INTO "settings" VALUES('tags_revision','"96f8dae25e1e1603f59fd280"');
CREATE TABLE stamps (
	id INTEGER NOT NULL,
	model_version TEXT NOT NULL,
	tag_set TEXT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (model_version, tag_set)
);
INSERT INTO "stamps" VALUES(1,'first','tags');
CREATE TABLE suggestions (
	photo_id INTEGER NOT NULL,
	tag_id INTEGER NOT NULL,
	score FLOAT NOT NULL,
	PRIMARY KEY (photo_id, tag_id),
	FOREIGN KEY(photo_id) REFERENCES photos (id) ON DELETE CASCADE,
	FOREIGN KEY(tag_id) REFERENCES tags (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "suggestions" VALUES(1,2,0.9);
INSERT INTO "suggestions" VALUES(1,3,0.75);
INSERT INTO "suggestions" VALUES(3,5,0.8);
INSERT INTO "suggestions" VALUES(3,9,0.7);
INSERT INTO "suggestions" VALUES(1,10,0.55);
CREATE TABLE tag_sets (
	id INTEGER NOT NULL,
	tag_ids TEXT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (tag_ids)
);
INSERT INTO "tag_sets" VALUES(1,'[12, 13, 14, 15, 16]');
CREATE TABLE tags (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	"key" TEXT NOT NULL,
	name TEXT NOT NULL,
	parent_id INTEGER,
	synonyms JSON DEFAULT '[]' NOT NULL,
	prompt TEXT,
	threshold FLOAT,
	built_in BOOLEAN DEFAULT 0 NOT NULL,
	own BOOLEAN DEFAULT 0 NOT NULL,
	named BOOLEAN DEFAULT 0 NOT NULL,
	placed BOOLEAN DEFAULT 0 NOT NULL,
	suggestable BOOLEAN DEFAULT 0 NOT NULL,
	never_suggest BOOLEAN DEFAULT 0 NOT NULL,
	exported BOOLEAN DEFAULT 1 NOT NULL,
	UNIQUE ("key"),
	FOREIGN KEY(parent_id) REFERENCES tags (id)
);
INSERT INTO "tags" VALUES(1,'animals','Animals',NULL,'[]',NULL,NULL,1,0,0,0,0,0,1);
INSERT INTO "tags" VALUES(2,'dog','Hund',1,'["pooch"]',NULL,NULL,1,0,1,0,1,0,1);
INSERT INTO "tags" VALUES(3,'labrador','Labrador',2,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(4,'poodle','Poodle',2,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(5,'cat','Cat',1,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(6,'food','Food',NULL,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(7,'hot dog','Hot dog',6,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(8,'places','Places',NULL,'[]',NULL,NULL,1,0,0,0,0,0,1);
INSERT INTO "tags" VALUES(9,'beach','Beach',8,'["seaside"]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(10,'park','Park',8,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(11,'black and white','Black and white',NULL,'[]',NULL,NULL,1,0,0,0,1,0,1);
INSERT INTO "tags" VALUES(12,'|trips','Trips',NULL,'[]',NULL,NULL,0,1,1,1,0,0,1);
INSERT INTO "tags" VALUES(13,'|trips|rome','Rome',12,'[]',NULL,NULL,0,1,1,1,0,0,1);
INSERT INTO "tags" VALUES(15,'|family','Family',NULL,'[]',NULL,NULL,0,1,1,1,0,0,1);
INSERT INTO "tags" VALUES(16,'|family|rex','Rex',15,'[]',NULL,NULL,0,1,1,1,0,0,1);
CREATE TABLE undo_rows (
	id INTEGER NOT NULL,
	step_id INTEGER NOT NULL,
	table_name TEXT NOT NULL,
	"key" TEXT NOT NULL,
	old TEXT,
	PRIMARY KEY (id)
);
INSERT INTO "undo_rows" VALUES(1,1,'decisions','[1,16]',NULL);
INSERT INTO "undo_rows" VALUES(2,1,'tags','[15]',NULL);
INSERT INTO "undo_rows" VALUES(3,1,'tags','[16]',NULL);
INSERT INTO "undo_rows" VALUES(4,2,'decisions','[3,5]',NULL);
INSERT INTO "undo_rows" VALUES(5,3,'decisions','[3,9]',NULL);
INSERT INTO "undo_rows" VALUES(6,3,'reviews','[3]',NULL);
INSERT INTO "undo_rows" VALUES(7,4,'former_names','["dog"]',NULL);
INSERT INTO "undo_rows" VALUES(8,4,'former_names','["animals|dog"]',NULL);
INSERT INTO "undo_rows" VALUES(9,4,'former_names','["animals|dog|labrador"]',NULL);
INSERT INTO "undo_rows" VALUES(10,4,'former_names','["animals|dog|poodle"]',NULL);
INSERT INTO "undo_rows" VALUES(11,4,'tags','[2]','{"name": "Dog", "named": false}');
INSERT INTO "undo_rows" VALUES(12,5,'former_names','["blurry"]',NULL);
INSERT INTO "undo_rows" VALUES(13,5,'former_names','["blurry"]','["blurry",null]');
INSERT INTO "undo_rows" VALUES(14,5,'former_names','["blurry"]',NULL);
INSERT INTO "undo_rows" VALUES(15,5,'former_keys','["|blurry"]',NULL);
INSERT INTO "undo_rows" VALUES(16,5,'file_keywords','[1,14,1]','[1,14,1]');
INSERT INTO "undo_rows" VALUES(17,5,'tags','[14]','{"id": 14, "key": "|blurry", "name": "Blurry", "parent_id": null, "synonyms": [], "prompt": null, "threshold": null, "built_in": false, "own": true, "named": true, "placed": true, "suggestable": false, "never_suggest": false, "exported": true}');
CREATE TABLE undo_steps (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	label TEXT NOT NULL,
	undone BOOLEAN DEFAULT 0 NOT NULL,
	rows INTEGER DEFAULT 0 NOT NULL
);
INSERT INTO "undo_steps" VALUES(1,'Add Rex to 1 photo',0,3);
INSERT INTO "undo_steps" VALUES(2,'Reject Cat on 1 photo',0,1);
INSERT INTO "undo_steps" VALUES(3,'Mark 1 photo as reviewed',0,2);
INSERT INTO "undo_steps" VALUES(4,'Rename Dog to Hund',0,5);
INSERT INTO "undo_steps" VALUES(5,'Delete Blurry',0,6);
CREATE INDEX ix_tags_parent_id ON tags (parent_id);
CREATE INDEX undo_rows_by_photo ON undo_rows (CAST(substr("key", 2) AS INTEGER)) WHERE table_name IN ('decisions', 'reviews');
CREATE INDEX undo_rows_by_step ON undo_rows (step_id, table_name);
CREATE INDEX ix_former_names_tag_id ON former_names (tag_id);
CREATE INDEX ix_former_keys_tag_id ON former_keys (tag_id);
CREATE INDEX photos_by_date ON photos (date);
CREATE INDEX photos_missing ON photos (missing) WHERE missing = 1;
CREATE UNIQUE INDEX photos_present ON photos (folder_id, name) WHERE missing = 0;
CREATE INDEX photos_paired ON photos (primary_id) WHERE primary_id IS NOT NULL;
CREATE INDEX photos_by_folder ON photos (folder_id, missing, primary_id);
CREATE INDEX photos_by_content ON photos (content);
CREATE INDEX photos_by_name ON photos (name_order);
CREATE INDEX decisions_by_tag ON decisions (tag_id, yes, photo_id);
CREATE INDEX file_keywords_by_tag ON file_keywords (tag_id, photo_id);
CREATE INDEX suggestions_by_tag ON suggestions (tag_id, photo_id, score);
CREATE INDEX ix_problems_root_id ON problems (root_id);
CREATE INDEX ix_problems_photo_id ON problems (photo_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('tags',16);
INSERT INTO "sqlite_sequence" VALUES('roots',1);
INSERT INTO "sqlite_sequence" VALUES('folders',3);
INSERT INTO "sqlite_sequence" VALUES('photos',3);
INSERT INTO "sqlite_sequence" VALUES('undo_steps',5);
COMMIT;
